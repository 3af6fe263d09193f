"""Classification and regression on whole photos."""
