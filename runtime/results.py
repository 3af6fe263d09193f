"""What the tracker returns."""

from dataclasses import dataclass, field
from typing import Any

from cbof.runtime.images import Image
from cbof.runtime.lens import CameraView
from cbof.runtime.pose import Pose


@dataclass(frozen=True, slots=True)
class Face(Pose):
    id: int
    camera: CameraView | None = None  # when the field of view is known

    def to_record(self) -> dict[str, Any]:
        record = {
            "id": self.id,
            "box": _rounded(self.box, 1),
            **_rotation(self),
            "confidence": round(self.confidence, 3),
            "resolution": self.resolution,
        }
        if self.camera:
            azimuth, elevation = _rounded((self.camera.azimuth, self.camera.elevation), 2)
            record["camera"] = _rotation(self.camera)
            record["bearing"] = {"azimuth": azimuth, "elevation": elevation}
        return record


@dataclass(slots=True)
class Result:
    frame: int
    time: float  # seconds from the first frame
    latency_ms: float
    budget_ms: float | None
    faces: list[Face]  # the main subject first
    image: Image = field(repr=False, compare=False)
    file: str | None = None  # of a photo
    age_ms: float | None = None  # of a live frame: from its decoding to this result
    dropped: int | None = None  # live frames passed over since the last result

    @property
    def late(self) -> bool:
        return self.budget_ms is not None and self.latency_ms > self.budget_ms

    def to_record(self) -> dict[str, Any]:
        """The frame as `cbof run` writes it."""
        optional = {
            "file": self.file,
            "age_ms": self.age_ms and round(self.age_ms, 3),
            "dropped": self.dropped,
        }
        return {
            "frame": self.frame,
            "time": round(self.time, 4),
            "latency_ms": round(self.latency_ms, 3),
            "budget_ms": self.budget_ms and round(self.budget_ms, 4),
            **{name: value for name, value in optional.items() if value is not None},
            "faces": [face.to_record() for face in self.faces],
        }


def _rotation(pose: Pose | CameraView) -> dict[str, Any]:
    yaw, pitch, roll = _rounded((pose.yaw, pose.pitch, pose.roll), 2)
    return {"yaw": yaw, "pitch": pitch, "roll": roll, "quaternion": _rounded(pose.quaternion, 5)}


def _rounded(values: tuple[float, ...], digits: int) -> list[float]:
    return [round(value, digits) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
