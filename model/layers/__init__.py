"""Poolings and convolutional blocks."""
