"""Model-labelling the public photos that the head model and the detector train on."""
