"""Task-Driven Pooling (Xie et al. 2015). Equation numbers are the paper's."""
