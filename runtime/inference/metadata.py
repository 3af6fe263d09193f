"""What a model file says about itself."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError

FORMAT_VERSION = 1
METADATA_KEY = "cbof"
SMALLEST_RESOLUTION, LARGEST_RESOLUTION = 16, 1024

Task = Literal["pose", "detector", "classification", "regression"]
PHOTO_TASKS: tuple[Task, ...] = ("classification", "regression")
ERROR_UNITS: dict[Task, str] = {
    "pose": "°",  # the mean absolute error of the three angles
    "detector": " (1 - AP)",
    "classification": "%",
    "regression": "",  # the mean absolute error, in the targets' own units
}


@dataclass(frozen=True)
class Rung:
    """A supported resolution and its validation error."""

    resolution: int
    error: float  # in its task's `ERROR_UNITS`


@dataclass(frozen=True)
class Description:
    task: Task
    preprocessing: Preprocessing
    ladder: tuple[Rung, ...]  # a detector's one resolution is the smallest face side it sees
    training_data: str
    terms: str
    class_names: tuple[str, ...] = ()  # or a regression's targets
    parameters: int = 0
    training: dict[str, Any] = field(default_factory=dict)
    probe: tuple[float, ...] = ()  # the answer to `model_file.probe_input`
    checksum: tuple[int, ...] = ()  # how many bytes come before the metadata, and their CRC-32
    validated: bool = True  # false: the ladder's errors were never measured, and are zero
    precision: Literal["fp32", "int8"] = "fp32"  # of the convolutions

    @property
    def resolutions(self) -> tuple[int, ...]:
        return tuple(rung.resolution for rung in self.ladder)

    @property
    def most_accurate(self) -> int:
        """Of equals, the smallest; where nothing was measured, the largest."""
        if not self.validated:
            return max(self.resolutions)
        return min(self.ladder, key=lambda rung: (rung.error, rung.resolution)).resolution

    def checked(self, resolution: int) -> int:
        if resolution not in self.resolutions:
            offered = ", ".join(map(str, self.resolutions))
            raise CbofError(f"resolution {resolution} is not one of this model's: {offered}")
        return int(resolution)

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], name: str) -> "Description":
        """Read the description of the file that errors will call `name`."""
        if METADATA_KEY not in metadata:
            raise CbofError(f"{name} was not made by cbof: it has no '{METADATA_KEY}' metadata")
        try:
            fields = json.loads(metadata[METADATA_KEY])
            version = fields.pop("format_version")
            if version <= FORMAT_VERSION:
                return cls._from_fields(fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CbofError(f"{name} has damaged metadata: {error}") from error
        raise CbofError(
            f"{name} has format version {version}, newer than {FORMAT_VERSION}: upgrade cbof"
        )

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> "Description":
        wanted = fields.pop("preprocessing")
        scales = {name: tuple(wanted.get(name, ())) for name in ("mean", "deviation")}
        preprocessing = Preprocessing(**wanted | scales)
        ladder = tuple(
            Rung(int(rung["resolution"]), float(rung["error"])) for rung in fields.pop("ladder")
        )
        if not ladder or not all(
            SMALLEST_RESOLUTION <= rung.resolution <= LARGEST_RESOLUTION
            and math.isfinite(rung.error)
            for rung in ladder
        ):
            raise ValueError("the ladder is empty or out of range")
        fields["class_names"] = tuple(map(str, fields["class_names"]))
        fields["checksum"] = tuple(map(int, fields.get("checksum", ())))
        fields["probe"] = tuple(map(float, fields.get("probe", ())))
        if fields["task"] not in get_args(Task):
            raise ValueError(f"unknown task {fields['task']!r}")
        return cls(preprocessing=preprocessing, ladder=ladder, **fields)
