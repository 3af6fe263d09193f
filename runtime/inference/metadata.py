"""What a model file says about itself."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar, get_args

from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError
from cbof.runtime.images import Floats
from cbof.runtime.inference.coverage import FACE_COVERAGE, Coverage
from cbof.runtime.scheduling.ladder import Variant

FORMAT_VERSION = 3
METADATA_KEY, NOT_STATED = "cbof", "not stated"
SMALLEST_RESOLUTION, LARGEST_RESOLUTION = 16, 1024

Task = Literal["pose", "head", "person", "detector", "classification", "regression"]
PHOTO_TASKS: tuple[Task, ...] = ("classification", "regression")
ERROR_MEASURES: dict[Task, str] = {
    "pose": "the mean absolute degrees of yaw, pitch and roll",
    "head": "the mean degrees between the true and estimated rotations",
    "person": "the mean absolute degrees of the body's yaw",
    "detector": "one less the average precision",
    "classification": "the percentage wrong",
    "regression": "the mean absolute error, in the targets' own units",
}
ERROR_UNITS: dict[Task, str] = {
    "pose": "°",
    "head": "°",
    "person": "°",
    "detector": " (1 - AP)",
    "classification": "%",
    "regression": "",
}
# For a file that states no noise: that of a thousand faces, as a share of the error.
_USUAL_NOISE = {"pose": 0.03, "head": 0.03, "person": 0.03}


@dataclass(frozen=True)
class Rung:
    """A supported resolution and its validation error."""

    resolution: int
    error: float  # in its task's `ERROR_UNITS`
    # A head or person model's spread times this is its uncertainty. Measured on validation data.
    spread_scale: float = 1.0
    noise: float | None = None  # by how much two such errors differ through chance alone


_Logits = TypeVar("_Logits", float, Floats)


@dataclass(frozen=True)
class Calibration:
    """Puts a model's presence logit on the scale that all share, at equal false-alarm rates."""

    gain: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.gain < math.inf and math.isfinite(self.offset)):
            raise ValueError(f"unknown calibration {self}")

    def __call__(self, logit: _Logits) -> _Logits:
        return self.gain * logit + self.offset

    def raw(self, calibrated: float) -> float:
        """The network's own logit, so that a threshold can be applied to its output as it is."""
        return (calibrated - self.offset) / self.gain


@dataclass(frozen=True)
class Metadata:
    task: Task
    preprocessing: Preprocessing
    ladder: tuple[Rung, ...]  # a detector's one resolution is the smallest side that it finds
    training_data: str
    terms: str
    class_names: tuple[str, ...] = ()  # or a regression's targets
    parameters: int = 0
    training: dict[str, Any] = field(default_factory=dict)
    probe: tuple[float, ...] = ()  # the answer to `model_file.probe_input`
    checksum: tuple[int, ...] = ()  # how many bytes come before the metadata, and their CRC-32
    weights_checksum: int | None = None  # format version 1 has none
    validated: bool = True  # false: the ladder's errors were never measured, and are zero
    precision: Literal["fp32", "int8"] = "fp32"  # of the convolutions
    coverage: Coverage | None = None  # a detector's
    validation: str | None = None  # the checksum of the data that the ladder was measured on
    calibration: Calibration = Calibration()  # the identity in a file that states none
    format_version: int = FORMAT_VERSION  # of the file that it was read from

    @property
    def resolutions(self) -> tuple[int, ...]:
        return tuple(rung.resolution for rung in self.ladder)

    @property
    def part(self) -> str | None:
        """Of a person, "head" or "body", if a classifier learnt from such crops."""
        return next((x for x in ("head", "body") if x == self.training.get("part")), None)

    def variants(self, name: str) -> list[Variant]:
        """Where nothing was measured, a larger resolution is taken to be better."""
        passes = 2 if self.training.get("mirrored") else 1
        share = _USUAL_NOISE.get(self.task, 0.0)
        return [
            Variant(
                name,
                rung.resolution,
                rung.error if self.validated else 1 / rung.resolution,
                passes * (self.parameters + 1) * rung.resolution**2,
                share * rung.error if rung.noise is None else rung.noise,
            )
            for rung in self.ladder
        ]

    def checked(self, resolution: int) -> int:
        if resolution not in self.resolutions:
            offered = ", ".join(map(str, self.resolutions))
            raise CbofError(f"resolution {resolution} is not one of this model's: {offered}")
        return int(resolution)

    def to_properties(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(asdict(self) | {"format_version": FORMAT_VERSION})}

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], name: str) -> "Metadata":
        """Read the metadata of the file that errors will call `name`."""
        if METADATA_KEY not in properties:
            raise CbofError(f"{name} was not made by cbof: it has no '{METADATA_KEY}' metadata")
        try:
            fields = json.loads(properties[METADATA_KEY])
            version = fields["format_version"]
            if version <= FORMAT_VERSION:
                return cls._from_fields(fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CbofError(f"{name} has damaged metadata: {error}") from error
        raise CbofError(
            f"{name} has format version {version}, newer than {FORMAT_VERSION}: upgrade cbof"
        )

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> "Metadata":
        wanted = fields.pop("preprocessing")
        scales = {name: tuple(wanted.get(name, ())) for name in ("mean", "deviation")}
        preprocessing = Preprocessing(**wanted | scales)
        ladder = tuple(
            Rung(
                int(x["resolution"]),
                float(x["error"]),
                float(x.get("spread_scale", 1)),
                None if x.get("noise") is None else abs(float(x["noise"])),
            )
            for x in fields.pop("ladder")
        )
        if stated := fields.pop("coverage", None):
            shapes = tuple((int(width), int(height)) for width, height in stated["tile_shapes"])
            fields["coverage"] = Coverage(**stated | {"tile_shapes": shapes})
        elif fields["task"] == "detector":
            fields["coverage"] = FACE_COVERAGE
        smallest = 1 if fields["task"] == "detector" else SMALLEST_RESOLUTION
        if not ladder or not all(
            smallest <= rung.resolution <= LARGEST_RESOLUTION
            and math.isfinite(rung.error + rung.spread_scale + (rung.noise or 0))
            for rung in ladder
        ):
            raise ValueError("the ladder is empty or out of range")
        fields["calibration"] = Calibration(**fields.get("calibration", {}))
        fields["class_names"] = tuple(map(str, fields["class_names"]))
        fields["checksum"] = tuple(map(int, fields.get("checksum", ())))
        fields["probe"] = tuple(map(float, fields.get("probe", ())))
        if fields["task"] not in get_args(Task):
            raise ValueError(f"unknown task {fields['task']!r}")
        return cls(preprocessing=preprocessing, ladder=ladder, **fields)


def joined_terms(each: Iterable[str]) -> str:
    parts = dict.fromkeys(part for terms in each for part in terms.split("; ") if part)
    return "; ".join(part for part in parts if part != NOT_STATED) or NOT_STATED
