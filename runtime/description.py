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

Task = Literal["pose", "detector"]


@dataclass(frozen=True)
class Rung:
    """A supported resolution and its validation error."""

    resolution: int
    error: float  # pose: mean absolute degrees; detector: 1 - average precision


@dataclass(frozen=True)
class Description:
    task: Task
    preprocessing: Preprocessing
    ladder: tuple[Rung, ...]  # a detector's one resolution is the smallest face side it sees
    training_data: str
    terms: str
    class_names: tuple[str, ...] = ()
    parameters: int = 0
    training: dict[str, Any] = field(default_factory=dict)
    probe: tuple[float, ...] = ()  # the answer to `model_file.probe_input()`

    @property
    def resolutions(self) -> tuple[int, ...]:
        return tuple(rung.resolution for rung in self.ladder)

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
        preprocessing = Preprocessing(**fields.pop("preprocessing"))
        ladder = tuple(
            Rung(int(rung["resolution"]), float(rung["error"])) for rung in fields.pop("ladder")
        )
        known = preprocessing.normalise in ("standardise", "log") and preprocessing.colour == "grey"
        if not (known and 0 < preprocessing.view < 10):
            raise ValueError(f"unknown preprocessing {asdict(preprocessing)}")
        if not ladder or not all(
            SMALLEST_RESOLUTION <= rung.resolution <= LARGEST_RESOLUTION
            and math.isfinite(rung.error)
            for rung in ladder
        ):
            raise ValueError("the ladder is empty or out of range")
        fields["class_names"] = tuple(fields["class_names"])
        fields["probe"] = tuple(map(float, fields.get("probe", ())))
        if fields["task"] not in get_args(Task):
            raise ValueError(f"unknown task {fields['task']!r}")
        return cls(preprocessing=preprocessing, ladder=ladder, **fields)
