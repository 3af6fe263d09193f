"""`HeadTracker` with the bundled models, on made-up scenes and real ones."""

import re
from collections import Counter
from time import perf_counter

import cv2
import numpy as np
import pytest

from cbof import CbofError, HeadTracker
from cbof.benchmarks.support.scenes import crowd, scene
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import head_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.model_file import model_path
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.jobs.observer import Observer
from support.people import SIZE, id_at
from support.simulation import Simulation, whole


@pytest.mark.parametrize("side", [24, 30, 45, 57, 62, 70, 95, 145, 155, 200, 370, 400])
def test_it_finds_faces_of_every_size_in_720p(tracker, side):
    face = Square(431, 300, side)
    result = tracker(scene([face]))
    assert len(result.faces) == id_at(result, face) == 1


def test_a_doubtful_reading_does_not_hide_a_face_inside_it(tracker):
    face = Square(400, 300, 40)
    observer = Observer(tracker.networks, Scheduler(perf_counter), scene([face]))
    observer.scheduler.begin(0.0, np.inf, 0.1)
    seen = observer.head(head := head_of(face, IDENTITY), 0.9)
    blotch = seen.head._replace(square=head.moved(0.1, 0, 0.2), logit=2.0)
    observer.add(seen._replace(head=blotch))
    assert not observer.known_at("head", head)
    observer.add(seen)
    assert observer.observations[0].head is seen.head and observer.known_at("head", head)


def test_twenty_faces_keep_their_ids(tracker):
    ids = []
    for frame in range(20):
        result = tracker(scene(faces := crowd(20, frame)))
        ids.append([id_at(result, face) for face in faces])
    assert sorted(ids[0]) == list(range(1, 21))
    assert ids == ids[:1] * 20


@pytest.mark.parametrize(
    "frame", [scene([]), np.zeros((1, 1, 3), np.uint8), np.full((7, 900), 255, np.uint8)]
)
def test_no_face_is_no_face(tracker, frame):
    assert [tracker(frame).faces for _ in range(3)] == [[]] * 3


@pytest.mark.parametrize(("speed", "sides"), [(3, (70, 70)), (6, (60, 75)), (10, (70, 70))])
def test_ids_survive_a_crossing(tracker, speed, sides):
    """The two look alike, so only their motion tells them apart."""
    ids = []
    for offset in range(-150, 151, speed):
        faces = [Square(320 + offset, 175, sides[0]), Square(320 - offset, 185, sides[1])]
        result = tracker(scene(faces, SIZE))
        ids.append([id_at(result, face) for face in faces])
    assert sorted(ids[0]) == [1, 2]
    assert ids[-1] == ids[0]


def test_ids_survive_a_crossing_in_which_both_turn_back():
    world, places = Simulation(), []
    for offset in [*range(-120, 0, 4), *range(0, -121, -4)]:
        world.people = {1: whole(600 + offset, 300, 80), 2: whole(600 - offset, 300, 80)}
        (result,) = world.run(1)
        places.append([face.id for face in sorted(result.faces, key=lambda face: face.box[0])])
    assert places[-1] == places[10] and len(places[-1]) == 2


def test_an_id_survives_passing_behind_a_post(tracker):
    seen = []
    for x in range(150, 500, 6):
        frame = scene([Square(x, 180, 60)], SIZE)
        frame[:, 270:370] = 60
        seen.append([face.id for face in tracker(frame).faces])
    assert [] in seen
    assert seen[0] == seen[-1] == [1]
    assert {number for ids in seen for number in ids} == {1}


def test_a_face_that_returns_is_found_again_and_the_other_keeps_its_id(tracker):
    stays, leaves, returns = Square(120, 180, 70), Square(300, 180, 70), Square(540, 120, 50)
    first = tracker(scene([stays, leaves], SIZE))
    alone = [tracker(scene([stays], SIZE)) for _ in range(90)]
    assert all([face.id for face in result.faces] == [id_at(first, stays)] for result in alone)
    last = [tracker(scene([stays, returns], SIZE)) for _ in range(10)][-1]
    assert (id_at(last, stays), id_at(last, returns)) == (id_at(first, stays), 3)


def test_max_faces_keeps_the_largest_even_through_an_occlusion():
    tracker, large, small = HeadTracker(max_faces=1), Square(150, 180, 100), Square(450, 180, 50)
    script = [[large, small]] * 3 + [[small]] * 15 + [[large, small]] * 10
    results = [tracker(scene(faces, SIZE)) for faces in script]
    assert {face.id for result in results for face in result.faces} == {1}
    assert id_at(results[-1], large) == 1


def test_smoothing_halves_the_jitter_and_can_be_turned_off(tracker):
    still, random = scene([Square(160, 120, 60)], (320, 240)), np.random.default_rng(0)
    frames = [
        np.clip(still + random.normal(0, 8, still.shape), 0, 255).astype(np.uint8)
        for _ in range(80)
    ]

    def jitter(tracker):
        faces = [tracker(frame).faces[0] for frame in frames][20:]
        return np.abs(np.diff([(face.yaw, face.pitch, face.roll) for face in faces], axis=0)).mean()

    assert jitter(tracker) < 0.5 * jitter(HeadTracker(smooth=False))


def test_a_turn_is_followed_within_a_frame(tracker):
    raw = HeadTracker(smooth=False)
    rolls = [-20] * 20 + list(range(-20, 21, 4))
    frames = [scene([Square(160, 120, 80)], (320, 240), roll) for roll in rolls]
    behind = [raw(frame).faces[0].roll - tracker(frame).faces[0].roll for frame in frames]
    assert max(behind) < 4


def test_fov_adds_the_camera_pose_and_bearing():
    (face,) = HeadTracker(fov=90)(scene([Square(560, 180, 70)], SIZE)).faces
    assert face.camera.azimuth == pytest.approx(36.9, abs=1)
    assert face.camera.yaw - face.yaw == pytest.approx(36.9, abs=2)
    assert face.to_record()["bearing"]["azimuth"] == round(face.camera.azimuth, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"budget_ms": 0},
        {"budget_ms": np.nan},
        {"max_faces": 0},
        {"max_faces": 1001},
        {"fov": 180},
        {"threads": 0},
        {"backend": "abacus"},
        {"angles": "sideways"},
        {"resolution": 33},
        {"min_size": -1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(CbofError, match=str(*options.values())):
        HeadTracker(**options)


def test_a_pose_model_is_not_a_detector():
    with pytest.raises(CbofError, match="not detector"):
        open_detector(model_path("pose"), 1, "auto")


def test_the_conversation(tracker, data):
    results = list(tracker.stream(data / "videos" / "conversation.mp4"))
    ids = Counter(face.id for result in results for face in result.faces)
    assert len(results) == 433
    ((main, frames),) = ids.most_common(1)
    assert frames > 410  # a hand hides her at first
    assert sum(face.id == main for result in results[30:] for face in result.faces) == 403


@pytest.mark.parametrize(("name", "people"), [("one-head", 1), ("two-heads", 2)])
def test_the_short_clips(tracker, data, name, people):
    for result in tracker.stream(data / "videos" / f"{name}.mp4"):
        assert sorted(face.id for face in result.faces) == list(range(1, people + 1))


def test_it_finds_turned_heads_up_to_full_profile(tracker, data):
    found = {}
    for path in (data / "pointing04").glob("*/*.jpg"):
        pitch, yaw = map(int, re.findall(r"[+-]\d+", path.stem))
        if abs(pitch) <= 15:
            faces = tracker.photo(cv2.imread(str(path))).faces
            found.setdefault(yaw, []).append(faces[0].yaw if faces else np.nan)
    assert len(found) == 13
    for yaw, estimates in found.items():
        assert np.isfinite(estimates).mean() >= 0.9, yaw
    assert (
        abs(np.corrcoef(list(found), [np.nanmedian(yaws) for yaws in found.values()])[0, 1]) > 0.99
    )
    assert min(abs(np.nanmedian(found[yaw])) for yaw in (-90, 90)) > 60
