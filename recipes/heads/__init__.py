"""The face models, the head models and the head detectors."""
