"""The bundled models on heads from behind, from above and from afar."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from cbof import HeadTracker, PoseEstimator
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.detector import CellDetector
from cbof.runtime.inference.estimator import HeadReader
from support.media import ORBIT, ORBIT_YAWS, demo_frames
from support.tools import cbof, records

BEHIND = int(np.argmax(np.abs(ORBIT_YAWS)))


def test_from_behind_the_yaw_is_near_180_and_aflws_order_is_still_there(tracker):
    (face,) = tracker.photo(frame := demo_frames()[BEHIND]).faces
    assert (abs(face.yaw) > 160, face.model) == (True, "head-large")
    head, inside = Square.around(face.head_box), Square.around(face.box)
    assert head.shared_area(inside) > 0.9 * inside.side**2
    (old,) = HeadTracker(angles="aflw").photo(frame).faces
    assert abs(old.yaw) < 20 and old.quaternion == face.quaternion


def test_the_estimator_takes_a_whole_heads_box(tracker):
    (face,) = tracker.photo(frame := demo_frames()[BEHIND]).faces
    (pose,) = PoseEstimator("head").estimate(frame, [np.add(face.head_box, 3)])
    assert abs(pose.yaw) > 160 and 1 < pose.uncertainty < 30
    assert pose.head_box == pytest.approx(face.head_box, abs=2)


def test_an_11_px_head_in_1080p_is_found_within_a_second_unless_min_size_forbids(tracker):
    (near,) = tracker.photo(demo_frames()[BEHIND]).faces
    scale = 11 / Square.around(near.head_box).side
    frames = [np.full((1080, 1920, 3), 110, np.uint8) for _ in range(35)]
    for frame, picture in zip(frames[3:], demo_frames()[BEHIND - 16 :], strict=False):
        small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        frame[700 : 700 + len(small), 1300 : 1300 + small.shape[1]] = small
    for follower, wanted in ((tracker, 1), (HeadTracker(min_size=32), 0)):
        results = [follower(x) for x in frames]
        assert len(results[-1].faces) == wanted


def test_a_named_model_answers_alone():
    for name in ("head", "pose"):
        found = records(cbof("run", ORBIT, "--model", name, "--max-frames", 30, check=True).stdout)
        assert [[face["model"] for face in record["faces"]] for record in found] == [[name]] * 30


def test_a_track_that_the_detector_no_longer_backs_dies(monkeypatch):
    frame, read = demo_frames()[BEHIND], HeadReader.read
    tracker = HeadTracker(model="head")
    assert tracker(frame).faces
    monkeypatch.setattr(HeadReader, "read", lambda *given: read(*given)._replace(logit=1.0))
    monkeypatch.setattr(CellDetector, "detect", lambda *given: [])
    assert not any(result.faces for result in [tracker(frame) for _ in range(90)][60:])


def test_a_photo_leaves_a_streams_tracks_alone(tracker):
    frames = demo_frames()
    both = np.hstack([frames[0], frames[0]])
    before = [(x.id, round(x.box[0], -2)) for x in tracker(both).faces]
    tracker.photo(frames[BEHIND])
    both[:, :640] = 0
    assert [(x.id, round(x.box[0], -2)) for x in tracker(both).faces] == [
        max(before, key=lambda x: x[1])
    ]


def test_a_head_is_read_all_the_way_round_with_no_jump(tracker):
    results = [tracker(frame) for frame in demo_frames()]
    assert [[face.id for face in result.faces] for result in results] == [[1]] * 300
    faces = [result.faces[0] for result in results]
    errors = np.abs((np.subtract([x.yaw for x in faces], ORBIT_YAWS) + 180) % 360 - 180)
    assert errors.mean() < 9 and errors.max() < 30
    assert {face.model for face in faces} >= {"head-large", "pose-large"}
    steps = {
        (a, b): rotation.degrees_between(a.quaternion, b.quaternion) for a, b in pairwise(faces)
    }
    assert max(steps.values()) < 12
    assert max(step for (a, b), step in steps.items() if a.model != b.model) < 9.5
