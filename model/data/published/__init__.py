"""Readers for public sets, as they unpack."""
