"""What holds of the tracks whatever is observed, and whenever."""

import math
from itertools import permutations
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference import head_row
from cbof.runtime.inference.body_cells import Body
from cbof.runtime.inference.metadata import Calibration
from cbof.runtime.inference.readings import BodyReading, of_head
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.tracking.camera_motion import STILL, Warp
from cbof.runtime.tracking.observation import Observation
from cbof.runtime.tracking.parameters import DEFAULTS
from cbof.runtime.tracking.report import face_of_track
from cbof.runtime.tracking.tracks.association import _assigned
from cbof.runtime.tracking.tracks.motion import Motion
from cbof.runtime.tracking.tracks.population import Population
from cbof.runtime.tracking.tracks.track import State
from support.simulation import whole

SIZE, VARIANT = (1280, 720), Variant("made up", 48, 10, 1)
SEEDS = st.integers(0, 2**32)
PARTS = "body", "head", "both"


def seen(who, place, parts, yaw=0.0, logit=8.0, score=2.0):
    """`place` is a body's centre and height. Different people look nothing alike."""
    person, looks = whole(*place), np.eye(32, dtype=np.float32)[who] + np.float32(1e-6)
    turns = (20 * np.cos(head_row.TWISTS - math.radians(yaw))).tolist()
    head = of_head([*turns, 0, 1, 0, 0, 0, 0, logit], person.head, VARIANT, Calibration(), 1.0)
    (x, y, side), yaws = person.body, head_row.shares(turns)
    box = x - side / 6, y - side / 2, x + side / 6, y + side / 2
    reading = BodyReading(person.body, box, person.head, logit, yaws, 1.0, 0.3, looks, VARIANT)
    body = Body(box, person.body, 1.0, -2.0, looks, None if parts == "unread" else reading)
    if parts in ("body", "unread"):
        return Observation(body, None, score)
    return Observation(body if parts == "both" else None, head, score, looks)


class Stream:
    def __init__(self, max_faces=100):
        self.people, self.time = Population(max_faces, DEFAULTS), 0.0

    def step(self, observations, seconds, warp=STILL):
        """The tracks that would be reported."""
        people, self.time = self.people, self.time + seconds
        people.predict(seconds, warp, self.time, SIZE)
        people.update(observations, dict.fromkeys(people.tracks, True), self.time, SIZE, True)
        return [x for x in people.shown if x.seen_at == self.time and x.state is State.CONFIRMED]


def anything(random):
    """A frame with no sense in it: people jump, overlap, change looks and come at any time."""
    observations = [
        seen(
            random.randrange(4),
            (random.gauss(600, 60), random.gauss(300, 30), random.uniform(40, 120)),
            random.choice([*PARTS, "unread"]),
            random.uniform(-180, 180),
            random.uniform(-4, 12),
            random.choice([None, -2.0, 1.0, 4.0]),
        )
        for _ in range(random.randrange(5))
    ]
    warp = Warp((random.gauss(0, 20), random.gauss(0, 20)), random.uniform(0.9, 1.1), 10.0)
    return observations, random.choice([1e-4, 1 / 30, 1 / 30, 0.1, 0.1, 0.5, 3]), warp


def record(track):
    return face_of_track(track, True, "yaw-first", None, None)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([1, 2, 100]))
def test_an_id_is_never_on_two_people_and_every_number_is_finite(seed, max_faces):
    random, stream, owners = Random(seed), Stream(max_faces), {}
    for _ in range(40):
        observations, seconds, warp = anything(random)
        reported = stream.step(observations, seconds, warp)
        assert len({x.id for x in reported}) == len(reported) <= min(len(observations), max_faces)
        assert all(owners.setdefault(x.id, x) is x for x in stream.people.tracks if x.id)
        for face in map(record, reported):
            numbers = *face.head_box, *face.quaternion, face.uncertainty, *(face.body_box or ())
            assert face.id and np.isfinite(numbers).all()


@settings(max_examples=30)
@given(SEEDS)
def test_a_lock_never_moves_by_itself(seed):
    random, stream = Random(seed), Stream()
    (locked,) = stream.step([seen(0, (600, 300, 60), "both")], 0.1)
    stream.people.subject.request(number := locked.id)
    for _ in range(40):
        stream.step(*anything(random))
        subject = stream.people.subject
        assert subject.locked and subject.track in (locked, None) and locked.id == number


@settings(max_examples=30)
@given(SEEDS, st.sampled_from(PARTS), st.sampled_from([4, 10, 30]))
def test_people_who_cross_hide_and_return_never_take_each_others_ids(seed, parts, fps):
    random, stream, owners = Random(seed), Stream(), {}
    walks = [(random.uniform(500, 700), random.uniform(-60, 60)) for _ in range(3)]
    for frame in range(30):
        places = [(x + speed * frame / fps, 300, 60) for x, speed in walks]
        shown = [seen(who, x, parts) for who, x in enumerate(places) if random.random() < 0.7]
        for track in stream.step(shown, 1 / fps):
            (read,) = (
                x
                for x in shown
                if x.body is (track.body and track.body.latest) and x.head is track.head
            )
            who = (read.colours if read.head else read.body.embedding).argmax()
            assert owners.setdefault(track.id, who) == who


@settings(max_examples=30)
@given(SEEDS, st.sampled_from(PARTS), st.sampled_from([4, 10, 30]), st.floats(-180, 180))
def test_steady_answers_give_a_steady_output_even_after_ones_that_swap_sides(seed, parts, fps, yaw):
    random, stream, place = Random(seed), Stream(), (600, 300, 100)
    for _ in range(40):
        shaken = [random.gauss(x, 3) for x in place]
        turned = random.choice((-88, 118)) + random.gauss(0, 12)
        stream.step([seen(0, shaken, parts, turned)], 1 / fps)
    steady = seen(0, place, parts, yaw)
    faces = [record(*stream.step([steady], 1 / fps)) for _ in range(3 * fps)]
    for face in faces[2 * fps :]:
        assert face.id == 1 and face.head_box == pytest.approx(steady.head_square.box, abs=0.5)
        assert rotation.degrees_between(face.quaternion, faces[-1].quaternion) < 1
        assert parts == "head" or abs(math.remainder(face.body_yaw - yaw, 360)) < 2
    if steady.head:
        assert rotation.degrees_between(faces[-1].quaternion, steady.head.rotation) < 1


@settings(max_examples=30)
@given(SEEDS)
def test_motion_is_a_kalman_filter(seed):
    """Misses stay within two deviations, and times are short: past those it departs on purpose."""
    random, p, side = Random(seed), DEFAULTS, 60.0
    motion = Motion(Square(100, 200, side), 1.0, p, None)
    state, measure = np.array([100.0, 200, 0, 0]), np.eye(2, 4)
    covariance = np.diag(np.repeat([p.box_noise, p.first_speed], 2) * side) ** 2
    for step in range(30):
        seconds = random.uniform(0.01, 0.25)
        shift, change = (random.gauss(0, 9) * bool(step), 0.0), random.uniform(0, 5)
        acceleration = min(p.acceleration + math.hypot(*state[2:]) / side, 3.5)
        motion.predict(seconds, Warp(shift, 1.0, change), p)
        kept = math.exp(-seconds / p.coasting_seconds)
        ahead = p.coasting_seconds * (1 - kept)
        move = np.kron([[1, ahead], [0, kept]], np.eye(2))
        noise = np.array([[ahead**2 / 3, ahead / 2], [ahead / 2, 1]]) * seconds
        noise = noise * (acceleration * side) ** 2 + np.diag([p.camera_doubt * change, 0]) ** 2
        state = move @ state + (*shift, 0, 0)
        covariance = move @ covariance @ move.T + np.kron(noise, np.eye(2))
        assert motion.reach == pytest.approx(2 * math.sqrt(covariance[0, 0]))
        spread = measure @ covariance @ measure.T + np.eye(2) * (p.box_noise * side) ** 2
        miss = np.sqrt(np.diag(spread)) * [random.uniform(-1.4, 1.4) for _ in range(2)]
        motion.update(Square(*(state[:2] + miss), side), p)
        gain = covariance @ measure.T @ np.linalg.inv(spread)
        state, covariance = state + gain @ miss, (np.eye(4) - gain @ measure) @ covariance
        assert [motion.x, motion.y, motion.vx, motion.vy] == pytest.approx(state, abs=1e-6)


@given(st.dictionaries(st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), st.floats(-20, -0.1)))
def test_the_assignment_is_the_cheapest_of_all(costs):
    """A pair that is left out costs nothing."""
    pairs = [(track, index) for index, track in _assigned(costs).items()]
    least = min(
        sum(costs.get(pair, 0.0) for pair in zip("abcd", order, strict=True))
        for order in permutations(range(4))
    )
    assert len({track for track, _ in pairs}) == len(pairs)
    assert sum(costs[pair] for pair in pairs) == pytest.approx(least)
