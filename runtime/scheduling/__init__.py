"""Turning a budget into the best answer that fits it."""
