"""Following people from a camera that moves."""
