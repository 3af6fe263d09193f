"""Readers for labelled faces."""
