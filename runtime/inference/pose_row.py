"""The meaning of a face model's row."""

ROTATION = slice(0, 6)  # R's first two columns, to be made orthonormal
CORRECTION = slice(6, 9)  # from the given square to the face's: right, down and log scale
IS_FACE = 9  # a logit

FRONTAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
MIRROR_SIGNS = (1.0, -1.0, -1.0, -1.0, 1.0, 1.0, -1.0, 1.0, 1.0, 1.0)
