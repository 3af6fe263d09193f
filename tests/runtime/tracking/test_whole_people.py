"""Whole people, with the bundled models."""

from itertools import islice

import cv2
import numpy as np
import pytest

from cbof import HeadTracker
from cbof.benchmarks.fit.walkers import walkers
from cbof.benchmarks.flights import followers, locked, unlocked
from cbof.benchmarks.flights.clips import read_clips
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.terms import restrictions

SIZE = 640, 360


def film(people, height, frames, fps=10):
    return list(islice(walkers(SIZE, people, height, fps), frames))


def play(tracker, frames, start=0.0):
    return [tracker(frame, start + index / 10) for index, frame in enumerate(frames)]


def centre(face):
    return Square.around(face.body_box)[:2]


@pytest.mark.parametrize("height", [22, 40, 90, 200])
def test_each_person_has_one_track_and_a_body(tracker, height):
    results = play(tracker, film(3, height, 25))
    assert {face.id for result in results for face in result.faces} == {1, 2, 3}
    assert all(len(result.faces) == 3 for result in results[8:])
    for face in results[-1].faces:
        assert face.body_box[3] - face.body_box[1] == pytest.approx(height, rel=0.2)
        assert face.head_box[3] < centre(face)[1] and 0 < face.body_uncertainty <= 180
        assert height > 30 or face.model == "person"


def test_a_photo_gives_bodies_and_someone_who_stands_still_is_found(tracker):
    (frame,) = film(1, 50, 1)
    (face,) = tracker.photo(frame).faces
    assert centre(face) == pytest.approx((320, 180), abs=5)
    assert len(play(tracker, [frame] * 5)[-1].faces) == 1


def test_a_mirror_negates_the_bodys_yaw(tracker):
    (frame,) = film(3, 90, 1)
    faces, mirrored = (sorted(tracker.photo(x).faces, key=centre) for x in (frame, frame[:, ::-1]))
    for face, twin in zip(faces, mirrored[::-1], strict=True):
        apart = abs((face.body_yaw + twin.body_yaw + 180) % 360 - 180)
        assert apart < (face.body_uncertainty + twin.body_uncertainty) * 0.75


def test_times_and_boxes_may_be_numpys_numbers(tracker):
    tracker.lock(np.array([300.0, 150, 340, 210]))
    assert all(tracker(*x).subject for x in zip(film(1, 60, 4), np.arange(4) / 10, strict=True))


def test_a_grey_camera(tracker):
    frames = [cv2.cvtColor(x, cv2.COLOR_BGR2GRAY) for x in film(2, 60, 10)]
    assert sorted(x.id for x in play(tracker, frames)[-1].faces if x.body_box) == [1, 2]


def test_min_size_counts_a_body_as_seven_heads():
    frames = film(1, 30, 10)
    assert [len(play(HeadTracker(min_size=x), frames)[-1].faces) for x in (4, 12)] == [1, 0]


@pytest.mark.parametrize(
    ("place", "budget"),
    [((320, 170), None), ((300, 150, 340, 210), None), ((300, 150, 340, 210), 0.001)],
)
def test_a_point_on_a_chest_or_a_box_locks_that_person(place, budget):
    results = play(HeadTracker(budget, subject=place), film(3, 60, 20))
    assert results[0].subject
    assert centre(results[-1].subject) == pytest.approx((320, 180), abs=12)


@pytest.mark.parametrize("budget", [None, 0.001])
def test_the_pilots_word_counts_where_the_networks_see_nobody(budget):
    tracker, frames = HeadTracker(budget), film(1, 60, 25)
    places = [(100 + 5 * index, round(100 + 30 * np.sin(index / 4))) for index in range(25)]
    for index, (frame, place) in enumerate(zip(frames, places, strict=True)):
        cv2.ellipse(frame, place, (9, 20), 7 * index, 0, 360, (20, 20, 200), -1)
    assert len(tracker.photo(frames[0]).faces) == 1
    tracker.lock((90, 80, 110, 120))
    followed = [centre(result.subject) for result in play(tracker, frames)]
    assert np.array(followed) == pytest.approx(np.array(places), abs=6)


def test_someone_who_turns_upside_down_is_followed(tracker):
    frames = film(1, 50, 25)
    turns = (cv2.getRotationMatrix2D((320, 180), 15 * index, 1) for index in range(25))
    tracker.lock((305, 155, 335, 205))
    results = play(
        tracker, [cv2.warpAffine(x, y, SIZE) for x, y in zip(frames, turns, strict=True)]
    )
    places = [centre(result.subject) for result in results if result.subject]
    assert len(places) >= 22 and results[-1].subject
    assert np.abs(np.subtract(places, (320, 180))).max() < 10


def test_a_waiting_point_moves_with_the_picture(tracker):
    empty, there = next(walkers(SIZE, 1, 1, 10)), film(1, 60, 1)[0]
    frames = [np.roll(empty if step < 10 else there, 12 * min(step, 9), 1) for step in range(14)]
    tracker.lock((320, 175))
    assert centre(play(tracker, frames)[-1].subject) == pytest.approx((428, 180), abs=8)


@pytest.mark.parametrize(("size", "zoom"), [((320, 180), 1), (SIZE, 3)])
def test_the_lock_outlasts_a_change_of_size_or_of_lens(tracker, size, zoom):
    frames = film(1, 60, 20)
    view = [slice(round(x / 2 * (1 - 1 / zoom)), round(x / 2 * (1 + 1 / zoom))) for x in SIZE]
    frames[10:] = [cv2.resize(x[view[1], view[0]], size) for x in frames[10:]]
    tracker.lock((300, 150, 340, 210))
    assert {result.subject and result.subject.id for result in play(tracker, frames)[15:]} == {1}


def test_a_box_that_waits_moves_with_the_camera_and_more_may_join_it():
    tracker, (frame,) = HeadTracker(budget_ms=0.001), film(3, 60, 1)
    boxes = [face.body_box for face in sorted(tracker.photo(frame).faces, key=centre)]
    tracker(frame, boxes=boxes[:2])
    tracker(frame, boxes=boxes[2:])
    tracker.budget_ms = None
    assert len(tracker(np.roll(frame, 40, 1), boxes=[]).faces) == 3


def test_open_models_bring_no_restricted_one(tmp_path):
    from cbof.runtime.inference.bundled import bundled_path

    (copy := tmp_path / "mine.onnx").write_bytes(bundled_path("person-open").read_bytes())
    for model in ("open", copy, bundled_path("head-open")):
        assert not restrictions(HeadTracker(model=model).terms)
    assert restrictions(HeadTracker().terms)


@pytest.mark.parametrize("name", ["mountain-bike", "runners", "wakeboard-far"])
def test_real_athletes_are_followed(data, name):
    (clip,) = read_clips(data / "flights", [name])
    figures = locked.score(locked.play(clip, {"cbof": followers.ours()})["cbof"])
    assert figures["right, %"] >= 80 and figures["wrong, %"] <= 3


def test_everyone_in_the_street(data):
    pytest.importorskip("motmetrics", reason="needs the dev extra")
    (clip,) = read_clips(data / "flights", ["street"])
    assert unlocked.everyone(HeadTracker, clip)["IDF1, %"] >= 55
