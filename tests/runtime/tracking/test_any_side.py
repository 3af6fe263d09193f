"""The bundled models on heads from behind, from above and from afar."""

import cv2
import numpy as np
import pytest

from cbof import HeadTracker, PoseEstimator
from cbof.runtime.demo import CLIP, true_yaws
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.tracking.search.signs_of_life import SignsOfLife
from support.media import demo_frames
from support.simulation import Device
from support.tools import cbof, records

BEHIND = int(np.argmax(np.abs(true_yaws())))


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
        found = records(cbof("run", CLIP, "--model", name, "--max-frames", 30, check=True).stdout)
        assert [[face["model"] for face in record["faces"]] for record in found] == [[name]] * 30


def test_a_track_that_the_detector_no_longer_backs_dies():
    device = Device({1: Square(400, 300, 80)})
    assert device.run(10)[-1][1]
    observe = device.observe
    device.observe = lambda *arguments: [observe(*arguments)[0]._replace(logit=1.0)]
    device.detect = lambda *arguments: []
    assert device.run(3)[-1][1]
    assert not any(faces for _, faces in device.run(120)[60:])


def test_a_photo_leaves_a_streams_tracks_alone(tracker):
    frames = demo_frames()
    both = np.hstack([frames[0], frames[0]])
    before = [(x.id, round(x.box[0], -2)) for x in tracker(both).faces]
    tracker.photo(frames[BEHIND])
    both[:, :640] = 0
    assert [(x.id, round(x.box[0], -2)) for x in tracker(both).faces] == [
        max(before, key=lambda x: x[1])
    ]


def test_a_picture_that_only_shifts_shows_no_sign_of_life():
    frames, head, life = demo_frames(), Square(320, 100, 60), SignsOfLife()
    assert not life.has_changed(frames[0], head, 0.6, 0.0)
    assert life.due(0.1) == [(head, 0.6)]
    shifted = cv2.warpAffine(frames[0], np.float32([[1, 0, 7.4], [0, 1, -3.6]]), (640, 360))
    assert not life.has_changed(shifted, head, 0.6, 0.2)
    assert life.has_changed(frames[12], head, 0.6, 0.4)
