"""A training crop, with what the network should answer."""

from typing import NamedTuple

from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats


class Sample(NamedTuple):
    crop: Floats
    present: bool  # a face or head is there
    correction: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rotation: Quaternion | None = None
    uncertainty: float = 0.0  # of the label
