"""The trainer, and what a run keeps."""
