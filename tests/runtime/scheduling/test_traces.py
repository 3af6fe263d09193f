"""The policy, on recorded traces of real costs, boxes and confidences."""

import time
from itertools import pairwise

import numpy as np
import pytest

from cbof import HeadTracker
from cbof.runtime.demo import CLIP
from cbof.runtime.platform.contention import seconds_free
from support.media import demo_frames
from support.simulation import Replay
from support.tools import cbof, records

TRACES = ["five-faces", "runner"]


def late(log, budget):
    return np.mean([spent > budget for spent, _ in log])


def plans(log):
    return [[resolution for _, resolution in faces.values()] for _, faces in log]


def warm(name):
    device = Replay(name)
    return device, np.mean([spent for spent, _ in device.run(90)[30:]])


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("room", [1.02, 1.2, 1.5, 2, 3, 5])
def test_at_most_one_frame_in_a_hundred_is_late(name, room):
    device, _ = warm(name)
    budget = room * device.cheapest_plan(device.heads) * 1000
    log = device.run(600, budget)
    assert late(log, budget) <= 0.01
    assert np.mean([len(faces) for _, faces in log]) > 0.97 * device.heads


@pytest.mark.parametrize("room", [2.0, 2.5])
def test_the_plan_is_back_within_three_seconds_of_a_rival_leaving(room):
    device, unhindered = warm("five-faces")
    budget = room * unhindered
    assert plans(device.run(120, budget))[-1] == [device.best.resolution] * 5
    device.rival = (0.8 * unhindered, budget)
    beside = device.run(600, budget)
    assert plans(beside)[-1] != [device.best.resolution] * 5
    device.rival = None
    after = plans(device.run(400, budget))
    assert np.mean([plan == [device.best.resolution] * 5 for plan in after[90:]]) > 0.98
    assert sum(a != b for a, b in pairwise(after)) <= 10


def test_the_subject_keeps_its_best_variant_after_the_others_have_lost_theirs():
    shares = []
    for room in (1.2, 1.35, 1.5):
        device, taken = warm("five-faces")[0], []
        budget = room * device.cheapest_plan(5) * 1000
        for _ in range(150):
            device.run(1, budget)
            taken.append(
                [x.latest.variant == device.best for x in device.pipeline.tracks.followed()]
            )
        shares.append(np.mean(taken, 0))
    assert all(subject >= max(others) for subject, *others in shares)
    assert any(subject > 0.9 and min(others) < 0.5 for subject, *others in shares)


def test_a_recording_gives_the_same_records_however_quick_the_device_seems():
    def untimed(results):
        return [result.to_record() | {"latency_ms": 0} for result in results]

    frames = [np.hstack([frame, frame[:, ::-1]]) for frame in demo_frames()[200:260]]
    usual, odd = HeadTracker(), HeadTracker()
    random = np.random.default_rng(0)
    for costs in (odd.rig.costs.variants, odd.rig.costs.tiles):
        costs.update({name: cost * random.uniform(0.2, 30) for name, cost in costs.items()})
    assert untimed(map(usual, frames)) == untimed(map(odd, frames))


def test_the_summary_says_how_small_a_head_was_searched_for():
    for options, size in (([], 10), (["--min-size", 40], 40)):
        done = cbof("run", CLIP, "--max-frames", 15, *options, check=True)
        assert f"searched for heads from {size} px" in done.stderr
        assert records(done.stdout)[-1]["faces"][0]["model"] == "pose-large"


def test_with_time_to_spare_4k_is_searched_to_the_smallest_head(tracker):
    assert tracker(np.full((2160, 3840), 110, np.uint8)).min_size == 10


def test_our_own_work_counts_as_free_time():
    free, began = seconds_free(), time.thread_time()
    while time.thread_time() - began < 0.05:
        pass
    assert seconds_free() - free > 0.03
