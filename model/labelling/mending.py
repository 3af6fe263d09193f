"""One frame's labels, from what the frames around it say of the same people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square, iou, same_head
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.results import Face

_SURE = 0.85  # a confidence, below which a head is neither taught nor taken for background
_MOST_UNCERTAINTY = 25.0  # degrees
_AGREEING, _QUORUM = (
    25.0,
    0.7,
)  # degrees from the middle answer, and the share of answers that must be
_LEAST_PRESENCE = 0.4  # share of the frames around, in which a real head was followed
_SMALLEST_HEAD = 10  # pixels, that a head model can read
_SAME_BODY = 0.4  # an IoU

Nearby = Sequence[tuple[float, Sequence[Face]]]  # seconds from the frame, and the heads then


class BodyLabel(NamedTuple):
    box: Box
    track: int
    clear: bool = False
    yaw: float | None = None  # None where it is in doubt
    uncertainty: float = 0.0


class Label(NamedTuple):
    head: Square
    clear: bool  # the head is one to learn from
    rotation: Quaternion | None = None  # None where it is in doubt
    uncertainty: float = 0.0
    model: str = ""
    mended: bool = False
    body: BodyLabel | None = None  # None in a close-up
    track: int = 0

    @property
    def teaches(self) -> bool:
        return self.clear or bool(self.body and self.body.clear)

    def doubted(self) -> "Label":
        """Neither to learn from, nor to take for background."""
        return Label(self.head, False, body=self.body and BodyLabel(self.body.box, self.body.track))

    def is_on(self, other: "Label") -> bool:
        """Whether both are of one person. A far head is too small to tell by."""
        if self.body and other.body:
            return iou(self.body.box, other.body.box) > _SAME_BODY
        return same_head(self.head, other.head)


def of_a_photo(faces: Sequence[Face]) -> list[Label]:
    return mended([(0.0, faces)])


def mended(nearby: Nearby) -> list[Label]:
    tracks: dict[int, dict[float, Face]] = defaultdict(dict)
    for seconds, faces in nearby:
        for face in faces:
            tracks[face.id][seconds] = face
    return [_label(x, len(nearby))._replace(track=who) for who, x in tracks.items()]


def _label(track: Mapping[float, Face], frames: int) -> Label:
    times, faces = list(track), list(track.values())
    head = Square.around(_box_now({time: face.head_box for time, face in track.items()}))
    sure = median(face.confidence for face in faces) >= _SURE
    # One that only came or went may or may not be in this frame.
    clear = sure and times[0] <= 0 <= times[-1] and len(faces) >= _LEAST_PRESENCE * frames
    body = _body(track, clear)
    read = {time: face for time, face in track.items() if not _is_a_guess(face)}
    if not clear or len(read) < _QUORUM * len(faces):
        return Label(head, False, model=faces[0].model if clear else "", body=body)
    uncertainty = median(face.uncertainty for face in read.values())
    pose, agreeing = _agreed({time: face.quaternion for time, face in read.items()}, uncertainty)
    model = read[min(agreeing, key=abs)].model
    if not pose:
        return Label(head, True, model=model, mended=0 not in track, body=body)
    return Label(head, True, pose, uncertainty, model, 0 not in agreeing, body)


def _is_a_guess(face: Face) -> bool:
    """A person model's head follows from the body. A user's own may have any name."""
    too_small = face.body_box and Square.around(face.head_box).side < _SMALLEST_HEAD
    return face.model.startswith("person") or bool(too_small)


def _body(track: Mapping[float, Face], clear: bool) -> BodyLabel | None:
    boxes = {time: face.body_box for time, face in track.items() if face.body_box}
    if 2 * len(boxes) < len(track):
        return None
    body = BodyLabel(_box_now(boxes), next(iter(track.values())).id, clear)
    turns = {
        time: rotation.from_angles(face.body_yaw, 0, 0, "yaw-first")
        for time, face in track.items()
        if face.body_yaw is not None
    }
    if not (clear and turns):
        return body
    uncertainty = median(track[time].body_uncertainty or 0.0 for time in turns)
    if not (turn := _agreed(turns, uncertainty)[0]):
        return body
    return body._replace(yaw=rotation.to_angles(turn, "yaw-first")[0], uncertainty=uncertainty)


def _box_now(boxes: Mapping[float, Box]) -> Box:
    x0, y0, x1, y1 = (float(np.interp(0, list(boxes), x)) for x in np.array(list(boxes.values())).T)
    return x0, y0, x1, y1


def _agreed(
    answers: Mapping[float, Quaternion], uncertainty: float
) -> tuple[Quaternion | None, list[float]]:
    """The rotation in this frame unless it is in doubt, and the times of the answers near it."""
    turns = list(answers.values())
    apart = np.array([[rotation.degrees_between(a, b) for b in turns] for a in turns])
    middle = int(apart.sum(1).argmin())
    agreeing = [time for time, gap in zip(answers, apart[middle], strict=True) if gap < _AGREEING]
    if len(agreeing) < _QUORUM * len(turns) or uncertainty > _MOST_UNCERTAINTY:
        return None, agreeing
    return _at_the_frame({time: answers[time] for time in agreeing}, turns[middle]), agreeing


def _at_the_frame(answers: Mapping[float, Quaternion], near: Quaternion) -> Quaternion:
    """From a straight line through the answers, so that a steady turn is not blurred."""
    back = rotation.inverse(near)
    turns = [rotation.to_vector(rotation.multiply(x, back)) for x in answers.values()]
    line = np.polyfit(list(answers), turns, int(len(answers) > 2))
    return rotation.normalised(*rotation.multiply(rotation.from_vector(*line[-1].tolist()), near))
