"""Connections to other programs, which sources and sinks share."""
