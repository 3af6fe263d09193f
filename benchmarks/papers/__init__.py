"""The two papers' tables, with our figures beside theirs."""
