"""From the user's own footage to a model-labelled training set."""
