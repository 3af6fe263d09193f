"""The frontier for classification: accuracy against the time from a frame to its answer."""
