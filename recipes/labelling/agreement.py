"""One label from several views of a face."""

from collections.abc import Sequence

import numpy as np

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion


def agreed_mean(poses: Sequence[Quaternion], degrees: float) -> Quaternion | None:
    """None if any one is further than this from it."""
    rows = np.array(poses)
    mean = rotation.normalised(*(np.sign(rows @ rows[0]) @ rows).tolist())
    return mean if max(rotation.degrees_between(x, mean) for x in poses) <= degrees else None
