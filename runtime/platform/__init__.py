"""What this device is and can run."""
