"""What face and head models share: both answer for a crop around a box."""
