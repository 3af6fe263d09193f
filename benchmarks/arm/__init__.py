"""Counting instructions on an emulated Orin."""
