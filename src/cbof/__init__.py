"""Head pose within a time budget, on Convolutional Bag-of-Features networks."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# onnxruntime would otherwise store a device id and call home. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from cbof.model.tasks.verbs import evaluate as evaluate
    from cbof.model.tasks.verbs import train as train
    from cbof.runtime.errors import CbofError
    from cbof.runtime.inference.bundled import bundled_models
    from cbof.runtime.inference.classifier import Classifier
    from cbof.runtime.inference.estimator import Pose, PoseEstimator
    from cbof.runtime.results import Face, Prediction, Result
    from cbof.runtime.tracking.tracker import HeadTracker

__all__ = [
    "CbofError",
    "Classifier",
    "Face",
    "HeadTracker",
    "Pose",
    "PoseEstimator",
    "Prediction",
    "Result",
    "bundled_models",
]

# Imported on first use, so that the command line can set OpenCV's limits before OpenCV loads.
_HOMES = {
    "CbofError": "errors",
    "Classifier": "inference.classifier",
    "Face": "results",
    "Prediction": "results",
    "HeadTracker": "tracking.tracker",
    "Pose": "inference.estimator",
    "PoseEstimator": "inference.estimator",
    "Result": "results",
    "bundled_models": "inference.bundled",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # These three need the `train` extra, so `import *` leaves them out.
        if name in ("train", "evaluate"):
            return getattr(import_module("cbof.model.tasks.verbs"), name)
        if name == "export":
            return import_module("cbof.export")
        if name not in _HOMES:
            raise AttributeError(f"module 'cbof' has no attribute {name!r}")
        return getattr(import_module(f"cbof.runtime.{_HOMES[name]}"), name)
