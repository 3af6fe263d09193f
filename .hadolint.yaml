ignored:
  - DL3008 # the base is a build argument, so apt's versions cannot be known
  - DL3013 # pyproject.toml holds the ranges
