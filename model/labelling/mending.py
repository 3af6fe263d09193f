"""One frame's labels, from what the frames around it say of the same heads."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.results import Face

_SURE = 0.85  # a confidence, below which a head is neither taught nor taken for background
_MOST_UNCERTAINTY = 25.0  # degrees
_AGREEING, _QUORUM = (
    25.0,
    0.7,
)  # degrees from the middle answer, and the share of answers that must be
_LEAST_PRESENCE = 0.4  # share of the frames around, in which a real head was followed

Nearby = Sequence[tuple[float, Sequence[Face]]]  # seconds from the frame, and the heads then


class Label(NamedTuple):
    head: Square
    clear: bool
    rotation: Quaternion | None = None  # None where it is in doubt
    uncertainty: float = 0.0
    model: str = ""
    mended: bool = False


def of_a_photo(faces: Sequence[Face]) -> list[Label]:
    return mended([(0.0, faces)])


def mended(nearby: Nearby) -> list[Label]:
    tracks: dict[int, dict[float, Face]] = defaultdict(dict)
    for seconds, faces in nearby:
        for face in faces:
            tracks[face.id][seconds] = face
    return [label for track in tracks.values() if (label := _label(track, len(nearby)))]


def _label(track: dict[float, Face], frames: int) -> Label | None:
    times, faces = list(track), list(track.values())
    squares = np.array([Square.around(face.head_box) for face in faces]).T
    head = Square(*(float(np.interp(0, times, column)) for column in squares))
    sure = median(face.confidence for face in faces) >= _SURE
    # One that only came or went may or may not be in this frame.
    if not (sure and times[0] <= 0 <= times[-1] and len(faces) >= _LEAST_PRESENCE * frames):
        return Label(head, clear=False)
    apart = np.array(
        [[rotation.degrees_between(a.quaternion, b.quaternion) for b in faces] for a in faces]
    )
    middle = int(apart.sum(1).argmin())
    agreeing = {
        x: face for x, face, gap in zip(times, faces, apart[middle], strict=True) if gap < _AGREEING
    }
    uncertainty = median(face.uncertainty for face in faces)
    if len(agreeing) < _QUORUM * len(faces) or uncertainty > _MOST_UNCERTAINTY:
        return Label(head, clear=True, model=faces[middle].model, mended=0 not in track)
    pose = _at_the_frame(agreeing, faces[middle].quaternion)
    return Label(head, True, pose, uncertainty, faces[middle].model, 0 not in agreeing)


def _at_the_frame(faces: dict[float, Face], near: Quaternion) -> Quaternion:
    """From a straight line through the answers, so that a steady turn is not blurred."""
    back = rotation.inverse(near)
    turns = [rotation.to_vector(rotation.multiply(x.quaternion, back)) for x in faces.values()]
    line = np.polyfit(list(faces), turns, int(len(faces) > 2))
    return rotation.normalised(*rotation.multiply(rotation.from_vector(*line[-1].tolist()), near))
