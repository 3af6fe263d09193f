"""A whole head, from any side: its rotation, its box, and whether it is one."""
