"""Boxes, rotations and the camera."""
