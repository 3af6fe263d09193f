"""Finding new heads."""
