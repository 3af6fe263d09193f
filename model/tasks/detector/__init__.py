"""Finding heads, or faces, in a picture."""
