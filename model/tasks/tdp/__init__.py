"""A classifier by task-driven pooling, on a fixed backbone."""
