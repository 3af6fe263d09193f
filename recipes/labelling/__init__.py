"""Model-labelling the public photos that the face, head and head-detector models train on."""
