"""What a model file says about itself."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.coverage import FACE_COVERAGE, Coverage
from cbof.runtime.scheduling.ladder import Variant

FORMAT_VERSION = 2
METADATA_KEY = "cbof"
SMALLEST_RESOLUTION, LARGEST_RESOLUTION = 16, 1024

Task = Literal["pose", "head", "detector", "classification", "regression"]
PHOTO_TASKS: tuple[Task, ...] = ("classification", "regression")
ERROR_UNITS: dict[Task, str] = {
    "pose": "°",  # the mean absolute error of the three angles
    "head": "°",  # the mean angle between the true and estimated rotations
    "detector": " (1 - AP)",
    "classification": "%",
    "regression": "",  # the mean absolute error, in the targets' own units
}


@dataclass(frozen=True)
class Rung:
    """A supported resolution and its validation error."""

    resolution: int
    error: float  # in its task's `ERROR_UNITS`
    # A head model's spread times this is its uncertainty. It is measured on validation data.
    spread_scale: float = 1.0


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
    format_version: int = FORMAT_VERSION  # of the file that it was read from

    @property
    def resolutions(self) -> tuple[int, ...]:
        return tuple(rung.resolution for rung in self.ladder)

    @property
    def most_accurate(self) -> int:
        """Of equals, the smallest; where nothing was measured, the largest."""
        if not self.validated:
            return max(self.resolutions)
        return min(self.ladder, key=lambda rung: (rung.error, rung.resolution)).resolution

    def variants(self, name: str) -> list[Variant]:
        """Where nothing was measured, a larger resolution is taken to be better."""
        return [
            Variant(
                name, side, x.error if self.validated else 1 / side, (self.parameters + 1) * side**2
            )
            for x in self.ladder
            for side in [x.resolution]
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
            Rung(int(x["resolution"]), float(x["error"]), float(x.get("spread_scale", 1)))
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
            and math.isfinite(rung.error + rung.spread_scale)
            for rung in ladder
        ):
            raise ValueError("the ladder is empty or out of range")
        fields["class_names"] = tuple(map(str, fields["class_names"]))
        fields["checksum"] = tuple(map(int, fields.get("checksum", ())))
        fields["probe"] = tuple(map(float, fields.get("probe", ())))
        if fields["task"] not in get_args(Task):
            raise ValueError(f"unknown task {fields['task']!r}")
        return cls(preprocessing=preprocessing, ladder=ladder, **fields)
