"""Finding heads, and following them from frame to frame."""
