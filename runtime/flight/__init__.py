"""Looking back at a run."""
