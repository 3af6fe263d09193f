"""What the tracker and the classifier return."""

import heapq
from dataclasses import dataclass, field
from typing import Any

from cbof.runtime.geometry.boxes import Box
from cbof.runtime.geometry.camera import Bearing, CameraView
from cbof.runtime.geometry.rotation import Vector
from cbof.runtime.images import Image
from cbof.runtime.inference.estimator import Pose
from cbof.runtime.sources.frame import Frame, Sensor

_SCORES_IN_A_RECORD = 5


@dataclass(frozen=True, slots=True)
class Face(Pose):
    id: int
    camera: CameraView | None = None  # when the lens is known, as is the next
    distance: float | None = None  # metres, from the head's size
    heading: float | None = None  # the nose's compass direction, when the attitude is known too
    # Around the whole person. In a close-up it is None, as are the next three.
    body_box: Box | None = None
    body_yaw: float | None = None  # about the true vertical: 0 faces the camera, 90 the left
    body_uncertainty: float | None = None  # the true `body_yaw` is within it two times in three
    body_heading: float | None = None  # the chest's compass direction, with lens and attitude
    # With the camera's position too: north, east and down, of the ground under the person.
    position: Vector | None = None
    velocity: Vector | None = None
    position_uncertainty: float | None = None  # the truth is within it two times in three
    velocity_uncertainty: float | None = None
    prediction: "Prediction | None" = None  # of the tracker's `classify`, steadied over the track

    @property
    def bearing(self) -> Bearing | None:
        return Bearing(self.camera.azimuth, self.camera.elevation) if self.camera else None

    def to_record(self) -> dict[str, Any]:
        record = {
            "id": self.id,
            "box": _rounded(self.box, 1),
            **_rotation(self),
            "confidence": round(self.confidence, 3),
            "resolution": self.resolution,
            "head_box": _rounded(self.head_box, 1),
            "uncertainty": round(self.uncertainty, 1),
            "model": self.model,
        }
        if self.camera:
            azimuth, elevation = _rounded((self.camera.azimuth, self.camera.elevation), 2)
            record["camera"] = _rotation(self.camera)
            record["bearing"] = {"azimuth": azimuth, "elevation": elevation}
        if self.distance is not None:
            record["distance"] = round(self.distance, 2)
        if self.heading is not None:
            record["heading"] = round(self.heading, 2) % 360
        if self.prediction:
            record["prediction"] = self.prediction.to_record()
        return record | _body(self) | _motion(self)


@dataclass(frozen=True, slots=True)
class Expected:
    """The subject while out of sight: where they would be, had they kept on as they were going."""

    unseen: float  # seconds
    position: Vector | None = None  # these four are as a `Face` has them
    velocity: Vector | None = None
    position_uncertainty: float | None = None
    velocity_uncertainty: float | None = None

    def to_record(self) -> dict[str, Any]:
        return {"unseen": round(self.unseen, 3), **_motion(self)}


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str | None  # None from a regression, as is the confidence
    confidence: float | None
    scores: dict[str, float]  # each class's probability, or each target's value
    resolution: int

    @property
    def values(self) -> dict[str, float]:
        """A regression's `scores`, by the name that its records give them."""
        return self.scores

    def to_record(self) -> dict[str, Any]:
        if self.confidence is None:
            values = {name: float(f"{value:.7g}") for name, value in self.scores.items()}
            return {"values": values, "resolution": self.resolution}
        likeliest = heapq.nlargest(_SCORES_IN_A_RECORD, self.scores, self.scores.__getitem__)
        return {
            "label": self.label,
            "confidence": round(self.confidence, 4),
            "scores": {name: round(self.scores[name], 4) for name in likeliest},
            "resolution": self.resolution,
        }


@dataclass(slots=True)
class Result:
    frame: int
    time: float  # seconds from the first frame
    latency_ms: float
    budget_ms: float | None
    faces: list[Face]  # the subject first, if it is in sight
    image: Image = field(repr=False, compare=False)
    file: str | None = None  # of a photo, or of a folder's video
    age_ms: float | None = None  # of a live frame: from its decoding to this result
    dropped: int | None = None  # live frames passed over since the last result
    prediction: Prediction | None = None  # from a `Classifier`, which reports no faces
    wall_time: float | None = None  # of a live frame, in seconds since 1970
    subject_id: int | None = None  # also while the subject is out of sight
    locked: bool = False
    min_size: float | None = None  # the smallest head being searched for, in pixels
    sensor: Sensor = field(default=Sensor(), repr=False, compare=False)
    independent: bool = field(default=False, repr=False)  # a photo, unrelated to its neighbours
    expected: Expected | None = None  # while the subject is out of sight

    @classmethod
    def of(
        cls,
        frame: Frame,
        image: Image,
        started: float,
        ended: float,
        budget_ms: float | None,
        faces: list[Face],
        prediction: Prediction | None = None,
    ) -> "Result":
        age_ms = None if frame.decoded_at is None else (ended - frame.decoded_at) * 1000
        return cls(
            frame.index,
            frame.time,
            (ended - started) * 1000,
            budget_ms,
            faces,
            image,
            frame.file,
            age_ms,
            frame.dropped,
            prediction,
            frame.wall_time,
            sensor=frame.sensor,
            independent=frame.independent,
        )

    @property
    def subject(self) -> Face | None:
        """None while the subject is out of sight."""
        return self.faces[0] if self.faces and self.faces[0].id == self.subject_id else None

    @property
    def camera_position(self) -> Vector | None:
        return self.sensor.position

    @property
    def late(self) -> bool:
        return self.budget_ms is not None and self.latency_ms > self.budget_ms

    def to_record(self) -> dict[str, Any]:
        """The frame as `cbof run` writes it."""
        optional = {
            "file": self.file,
            "age_ms": self.age_ms and round(self.age_ms, 3),
            "dropped": self.dropped,
            "wall_time": self.wall_time and round(self.wall_time, 4),
            "camera_position": self.camera_position and _rounded(self.camera_position, 2),
            "expected": self.expected and self.expected.to_record(),
        }
        return {
            "frame": self.frame,
            "time": round(self.time, 4),
            "latency_ms": round(self.latency_ms, 3),
            "budget_ms": self.budget_ms and round(self.budget_ms, 4),
            **{name: value for name, value in optional.items() if value is not None},
            **(
                self.prediction.to_record()
                if self.prediction
                else {
                    "faces": [face.to_record() for face in self.faces],
                    "subject": self.subject and self.subject.id,
                }
            ),
        }


def _body(face: Face) -> dict[str, Any]:
    fields = {
        "body_box": face.body_box and _rounded(face.body_box, 1),
        "body_yaw": face.body_yaw and round(face.body_yaw, 1) + 0.0,
        "body_uncertainty": face.body_uncertainty and round(face.body_uncertainty, 1),
        "body_heading": face.body_heading and round(face.body_heading, 1) % 360,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _motion(person: Face | Expected) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, vector, uncertainty in (
        ("position", person.position, person.position_uncertainty),
        ("velocity", person.velocity, person.velocity_uncertainty),
    ):
        if vector:
            record[name] = _rounded(vector, 2)
            record[f"{name}_uncertainty"] = uncertainty and round(uncertainty, 2)
    return record


def _rotation(pose: Pose | CameraView) -> dict[str, Any]:
    yaw, pitch, roll = _rounded((pose.yaw, pose.pitch, pose.roll), 2)
    return {"yaw": yaw, "pitch": pitch, "roll": roll, "quaternion": _rounded(pose.quaternion, 5)}


def _rounded(values: tuple[float, ...], digits: int) -> list[float]:
    return [round(value, digits) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
