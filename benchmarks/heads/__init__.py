"""How well heads are found and posed from any side, through `HeadTracker` at its defaults."""
