"""A camera that pans, steps and shakes."""

import cv2
import numpy as np
import pytest

from cbof import HeadTracker
from cbof.benchmarks.following import motion
from cbof.benchmarks.support.scenes import scene
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.tracking.camera_motion import picture_shift, thumbnail
from support.media import demo_frames
from support.people import id_at


@pytest.fixture(scope="module")
def stage():
    tracker = HeadTracker()
    shots = [(x, Square.around(tracker(x).faces[0].head_box)) for x in demo_frames()[:36]]
    return motion.Stage(shots, motion.mottled(40))


@pytest.fixture(scope="module")
def trackers():
    return [(HeadTracker(min_size=16), False), (HeadTracker(min_size=16, fov=motion.FOV), True)]


@pytest.mark.parametrize("name", list(motion.MOTIONS)[1:])
def test_a_20_px_head_keeps_its_id_beside_its_twin(stage, trackers, name):
    for outcome in motion.follow(stage, motion.MOTIONS[name], trackers):
        assert outcome.with_a_pose >= 0.95 and (outcome.ids, outcome.moved) == (1, 0)


@pytest.mark.parametrize("shift", [(7, -4), (100, 0), (-250, 60)])
def test_the_pictures_shift(shift):
    wide = np.vstack(
        [np.hstack(row) for row in np.reshape(motion.mottled(40), (5, 8, 100, 100, 3))]
    )
    wide = cv2.resize(wide, (2560, 1600))
    before, now = (wide[300 - y :, 300 - x :][:1080, :1920] for x, y in ((0, 0), shift))
    assert picture_shift(thumbnail(before), thumbnail(now), now) == pytest.approx(shift, abs=7)


@pytest.mark.parametrize("speed", [30, 40])
def test_a_pan_over_a_row_of_faces_on_plain_grey(tracker, speed):
    row = np.full((360, 1280, 3), 128, np.uint8)
    row[130:230, 500:740] = scene([Square(40 + 80 * i, 50, 30) for i in range(3)], (240, 100))
    ids = []
    for left in [100] * 5 + [100 + speed * i for i in range(10)] + [100 + speed * 9] * 3:
        result = tracker(row[:, left : left + 720])
        ids.append([id_at(result, Square(540 + 80 * i - left, 180, 30)) for i in range(3)])
    assert sorted(ids[0]) == [1, 2, 3] and ids == ids[:1] * len(ids)


def test_an_attitude_carries_heads_through_a_sudden_roll():
    tracker, faces = HeadTracker(fov=80), [Square(80, 180, 30), Square(560, 180, 30)]
    level = scene(faces, (640, 360))
    before = tracker(level, attitude=(0, 0, 0))
    turn = cv2.getRotationMatrix2D((320, 180), 25, 1)  # rolling right turns the picture left
    after = tracker(cv2.warpAffine(level, turn, (640, 360)), attitude=(25, 0, 0))
    moved = [Square(*turn @ (x, y, 1), side) for x, y, side in faces]
    assert [id_at(after, x) for x in moved] == [id_at(before, x) for x in faces] != [None] * 2


def test_an_attitude_that_the_picture_belies_moves_no_head():
    """As a vehicle's does, under a gimbal that holds the camera still."""
    tracker, frame = HeadTracker(fov=80), scene([Square(320, 180, 30)], (640, 360))
    results = [tracker(frame, attitude=(0, 0, 15 * (index % 2))) for index in range(6)]
    assert [[face.id for face in result.faces] for result in results] == [[1]] * 6
