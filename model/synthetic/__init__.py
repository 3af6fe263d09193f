"""Rendered people with exact labels. Axes are the camera's: x right, y down, z into the scene."""
