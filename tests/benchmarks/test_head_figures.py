"""The figures of the head benchmark, on real data."""

import numpy as np
import pytest

from cbof import HeadTracker
from cbof.benchmarks.heads import clips, hovers, photos
from cbof.model.data.layouts import read_data
from cbof.runtime.geometry import rotation
from cbof.runtime.images import read_photo


@pytest.fixture(scope="module")
def pedestrians(data):
    return read_data(data / "pedestrians", "head").heads


def test_pedestrians(tracker, pedestrians):
    found, errors = photos.measure(tracker, pedestrians)
    behind = [abs(rotation.to_angles(x.rotation, "yaw-first")[0]) >= 135 for x in pedestrians]
    assert found.mean() >= 0.85 and found[behind].mean() >= 0.8
    assert errors.yaw.mean() <= 18 and np.mean(errors.yaw <= 45) >= 0.92
    assert 0.55 <= np.mean(errors.yaw <= errors.uncertainty) <= 0.8
    surer, rest = np.array_split(errors.yaw[np.argsort(errors.uncertainty)], 2)
    assert surer.mean() <= 0.7 * rest.mean()


def test_pedestrians_at_12_px(tracker, pedestrians):
    found, errors = photos.measure(tracker, pedestrians, 12)
    assert found.mean() >= 0.9 and errors.yaw.mean() <= 26


@pytest.mark.parametrize("clip", ["from-behind", "helmet", "aisle"])
def test_the_clips_from_a_raised_camera(tracker, data, clip):
    passes, _ = clips.follow(tracker, data / "videos", clip)
    assert [len(x.ids) for x in passes] == [1] * len(passes)
    assert sum(len(x.faces) for x in passes) >= 0.9 * sum(x.frames for x in passes)
    for x in passes:
        assert np.mean([abs(face.yaw) > 75 for face in x.faces]) >= 0.9


def test_flowers_hold_no_track(tracker, data):
    flowers = sorted((data / "flower17" / "jpg").glob("*.jpg"))[::10]
    assert sum(hovers.ends_with_a_track(tracker, read_photo(path)) for path in flowers) <= 5


def test_the_open_models_on_pedestrians(pedestrians):
    found, errors = photos.measure(HeadTracker(model="open"), pedestrians)
    assert found.mean() >= 0.7 and errors.yaw.mean() <= 24
