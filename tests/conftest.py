import os
from pathlib import Path

import cv2
import pytest
from hypothesis import HealthCheck, settings

from cbof import HeadTracker, PoseEstimator
from cbof.benchmarks.support.scenes import scene
from cbof.runtime.geometry.boxes import Square
from support.media import write_video

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
cv2.setNumThreads(1)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch's
pytest_plugins = ["support.training_fixtures"]


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CBOF_DATA"):
        pytest.skip(
            "needs real data: set CBOF_DATA to the folder with aflw2000, videos and the rest"
        )
    return Path(os.environ["CBOF_DATA"])


@pytest.fixture(scope="session")
def estimator():
    return PoseEstimator()


@pytest.fixture(scope="session")
def _tracker():
    return HeadTracker()


@pytest.fixture
def tracker(_tracker):
    """With no budget, so that its answers do not depend on the machine's speed."""
    _tracker.unlock()
    _tracker.reset()
    return _tracker


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """30 frames of one head that moves right, rolled 15° clockwise."""
    frames = (scene([Square(140 + 2 * i, 120, 70)], (400, 240), roll=15) for i in range(30))
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", frames)
