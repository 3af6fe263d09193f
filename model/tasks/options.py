"""Every task's options, without PyTorch."""

from dataclasses import Field, fields
from typing import Any

from cbof.model.tasks.detector.config import DetectorConfig
from cbof.model.tasks.photo.config import PhotoConfig
from cbof.model.tasks.pose.config import PoseConfig
from cbof.model.tasks.tdp.config import TdpConfig

# Where tasks share a name, the first one's help serves.
OPTIONS: dict[str, "Field[Any]"] = {}
for _config in (PhotoConfig, PoseConfig, DetectorConfig, TdpConfig):
    for _field in fields(_config):
        OPTIONS.setdefault(_field.name, _field)
