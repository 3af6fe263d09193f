"""Readers for users' data and for published sets."""
