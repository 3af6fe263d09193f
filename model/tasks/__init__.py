"""One folder for each thing that `cbof train` can teach."""
