"""The policy, on a simulated clock."""

import re
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof import CbofError, Classifier
from cbof.benchmarks.support.oracle import least_error
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.scheduling.budget import Budget
from cbof.runtime.scheduling.ladder import Ladder
from cbof.runtime.scheduling.planner import Choice, share_out
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.frame_work import Rig
from cbof.runtime.tracking.search.pyramid import Search
from support.simulation import LADDER, LOOK_MS, Device, grid, variant
from support.tools import ROOT

COSTS = {x: LOOK_MS[x.resolution] for x in LADDER}
COVERAGE = open_detector("detector", 1, "onnxruntime").coverage
TILE_SHAPES, OVERLAP = COVERAGE.tile_shapes, COVERAGE.overlap


def times(log):
    return np.array([spent for spent, _ in log])


def resolutions(log):
    return [[resolution for _, resolution in faces.values()] for _, faces in log]


def settled(count, **options):
    device = Device(grid(count), **options)
    unhindered = times(device.run(90)[30:]).mean()
    return device, unhindered


@pytest.mark.parametrize(
    ("text", "milliseconds"),
    [("5ms", 5), (" 5 MS ", 5), ("5", 5), ("0,5ms", 0.5), ("800us", 0.8), (".02s", 20), ("15%", 6)],
)
def test_budgets_as_people_type_them(text, milliseconds):
    assert Budget.parse(text).milliseconds(period=0.04) == pytest.approx(milliseconds)


@pytest.mark.parametrize(
    "text", ["", "fast", "0ms", "-5ms", "5fps", "nan", "150%", "1,000ms", "5ms 2"]
)
def test_other_budgets_are_refused(text):
    with pytest.raises(CbofError, match="budget"):
        Budget.parse(text)


@pytest.mark.parametrize(("count", "room"), list(product([0, 1, 5, 20], [1.05, 1.3, 2, 4])))
def test_few_frames_are_late_when_the_cheapest_plan_fits(count, room):
    device = Device(grid(count), rough=True, noise=0.08)
    budget = room * device.cheapest_plan(count) * 1000
    log = device.run(800, budget)  # from the first frame, with all its searching
    assert (times(log) > budget).mean() <= 0.01
    assert np.mean([len(faces) == count for _, faces in log[-300:]]) >= 0.99


@pytest.mark.parametrize("count", [1, 5, 20])
def test_half_the_spending_keeps_the_others_at_lower_resolutions(count):
    device, unhindered = settled(count)
    assert resolutions(device.run(1)) == [[64] * count]
    chosen = np.array(resolutions(device.run(100, unhindered / 2)))
    assert chosen.shape == (100, count)
    assert (chosen[:, 0] == 64).all()  # the subject's pose is the last to suffer
    assert count == 1 or chosen[:, 1:].mean() < 48


def test_the_budget_is_a_ceiling_not_a_target():
    device, unhindered = settled(1)
    spent = times(device.run(200, 1000))
    assert spent.mean() == pytest.approx(unhindered, rel=0.05)
    assert spent.max() < 2.2 * unhindered  # the search is spread out


@pytest.mark.parametrize(
    ("count", "slowdown", "rough"), list(product([3, 5, 20], [2, 3], [False, True]))
)
def test_down_at_once_and_up_again_without_flapping(count, slowdown, rough):
    device, unhindered = settled(count, rough=rough)
    budget = 1.2 * unhindered
    device.slowdown = slowdown
    slow = device.run(200, budget)
    assert (times(slow[3:]) > budget).mean() <= 0.01
    assert np.mean(resolutions(slow)[-1]) < 64
    device.slowdown = 1
    recovery = resolutions(device.run(300, budget))
    totals = [sum(frame) for frame in recovery]
    assert np.mean(recovery[5]) < 64
    assert recovery[90] == recovery[-1] == [64] * count
    assert sum(later < earlier for earlier, later in pairwise(totals)) <= (1 if rough else 0)


def test_a_crowd_arrives_within_the_budget():
    device, _ = settled(1)
    device.faces = grid(20)
    log = device.run(60, 5)
    assert (times(log) > 5).sum() == 0
    assert len(log[-1][1]) == 20


@pytest.mark.parametrize("budget", np.linspace(1.5, 5, 15))
def test_a_steady_device_keeps_steady_resolutions(budget):
    device, _ = settled(3)
    chosen = resolutions(device.run(500, budget)[100:])
    assert sum(a != b for a, b in pairwise(chosen)) <= 4


def test_it_learns_to_leave_room_for_a_rival():
    device, _ = settled(5)
    device.rival = (3, 4)
    log = device.run(1000, 7.5)
    assert (times(log[3:]) > 7.5).mean() <= 0.01
    assert np.mean([len(faces) for _, faces in log]) > 4.95
    device.rival = None
    assert resolutions(device.run(90, 7.5))[-1] == [64] * 5


def stalled(device, frames, stalls):
    for stall in (stalls * frames)[:frames]:
        device.stall = stall
        ((_, faces),) = device.run(1, 8)
    return faces


def test_interruptions_longer_than_the_budget_do_not_starve_the_search():
    device, _ = settled(1)
    stalled(device, 200, (12, 0, 0, 0))
    device.faces[2] = Square(900, 500, 30)
    assert len(stalled(device, 40, (12, 0, 0, 0))) == 2


def test_interruptions_are_not_taken_for_a_slower_device():
    device, _ = settled(3)
    needed = device.cheapest_plan(3)
    stalled(device, 200, (4, 4, 0, 0, 0))
    assert device.cheapest_plan(3) == pytest.approx(needed, rel=0.1)


def test_one_interruption_changes_nothing():
    device, unhindered = settled(5)
    device.slowdown = 6
    device.run(1, 2 * unhindered)
    device.slowdown = 1
    assert resolutions(device.run(20, 2 * unhindered)[1:]) == [[64] * 5] * 19


@settings(max_examples=60)
@given(st.integers(0, 30), st.floats(24, 400), st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_a_new_face_is_found_within_a_third_of_a_second(delay, side, across, down):
    device = Device()
    device.run(1 + delay, 50)
    device.faces = {
        1: Square(side / 2 + across * (1280 - side), side / 2 + down * (720 - side), side)
    }
    assert device.run(10, 50)[-1][1]


def test_too_small_a_budget_keeps_the_main_subject_and_says_so_once(caplog):
    device = Device(grid(6) | {3: Square(460, 100, 120)})
    (_, faces) = device.run(30)[-1]
    main = next(iter(faces))
    assert faces[main][0].side == 120
    log = device.run(100, 0.7)
    assert all(next(iter(seen)) == main for _, seen in log)
    assert {number for _, seen in log[-10:] for number in seen} == set(
        faces
    )  # the others take turns
    assert (times(log) > 0.7).mean() <= 0.01
    (message,) = caplog.messages
    enough = float(re.search(r"would do is ([\d.]+) ms", message)[1])
    assert all(len(seen) == 6 for _, seen in device.run(50, enough))


def test_any_budget_finds_and_keeps_one_face():
    device = Device(grid(1))
    assert all(len(faces) == 1 for _, faces in device.run(400, 0.001)[-20:])


def test_small_faces_get_small_resolutions():
    device = Device({name: Square(300 * name, 200, 30) for name in (1, 2, 3)})
    for side in range(30, 7, -1):  # smaller than they could be found
        device.faces |= {1: Square(300, 200, side), 2: Square(600, 200, max(side, 12))}
        device.run(5)
    faces = device.run(5)[-1][1].values()
    found = {round(square.side): resolution for square, resolution in faces}
    assert found == {8: 32, 12: 48, 30: 64}


def test_a_slower_rung_that_is_no_better_is_never_taken():
    device = Device(grid(1, side=150), ladder=(*LADDER, variant(96, 4.0)))
    assert resolutions(device.run(5))[-1] == [64]


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_the_choice_is_near_the_best_of_all_choices(count):
    errors, gaps = {rung: rung.error for rung in LADDER}, []
    for allowance in np.linspace(0.15, 0.5, 40) * count:
        chosen = share_out([Choice(LADDER, LADDER[-1])] * count, COSTS, allowance, allowance, 0)
        assert sum(map(COSTS.get, chosen)) <= allowance + 1e-9
        best = least_error([list(errors)] * count, COSTS, errors, allowance)
        gaps.append((sum(map(errors.get, chosen)) - best) / count)
    assert min(gaps) == pytest.approx(0, abs=1e-9)
    assert max(gaps) <= 0.21


@given(st.integers(1, 900), st.integers(1, 600), st.randoms(use_true_random=False), st.booleans())
def test_a_sweep_covers_every_level_whatever_tiles_it_can_afford(width, height, random, trims):
    sweep, seen = Search(width, height, COVERAGE, None, trims), {}
    while True:
        largest = random.randrange(len(TILE_SHAPES))
        tile = sweep.take(lambda shape, step, n=largest: all(np.less_equal(shape, TILE_SHAPES[n])))
        if tile is None:
            break
        size = (max(int(side / tile.scale) - OVERLAP, 1) for side in (height, width))
        level = seen.setdefault(tile.scale, np.zeros(tuple(size), bool))
        level[tile.top :, tile.left :][: tile.shape[1] - OVERLAP, : tile.shape[0] - OVERLAP] = True
    assert all(level.all() for level in seen.values())
    assert min(seen) == 1 and max(seen) * 2.5 * COVERAGE.smallest > min(width, height)


def test_a_classifier_keeps_its_budget_through_a_slowdown():
    device, classifier = Device(), Classifier(ROOT / "tests" / "format1" / "classification.onnx")
    classifier._ladder, classifier._variant = Ladder(LADDER), LADDER[-1]
    classifier._scheduler = Scheduler(
        {x: ms / 1000 for x, ms in COSTS.items()}, device.clock, free=device.clock
    )
    classifier._infer = lambda image, side: device._spend(LOOK_MS[side]) or side
    classifier.budget_ms = 0.75

    def run(frames, slowdown):
        device.slowdown = slowdown
        results = [classifier(np.zeros((8, 8), np.uint8)) for _ in range(frames)]
        return np.array([(result.late, result.prediction) for result in results]).T

    assert run(50, 1).tolist() == [[False] * 50, [64] * 50]
    late, chosen = run(200, 3)
    assert (late[3:].sum(), set(chosen[3:])) == (0, {32})
    late, chosen = run(600, 1)
    assert (late.sum(), chosen[-1]) == (0, 64)
    assert all(np.diff(chosen) >= 0)


def test_a_plan_that_frames_keep_missing_is_not_climbed_back_to_at_once():
    scheduler = Scheduler(dict(zip(LADDER, (1.0, 2.0, 3.0), strict=True)), lambda: 0.0)

    def plan():
        scheduler.begin(0.0, 6.0, 1 / 30)
        return scheduler.plan([Choice(LADDER, LADDER[1])])[0].resolution

    scheduler.fell_behind()
    assert plan() == 64
    scheduler.fell_behind()
    chosen = [plan() for _ in range(30)]
    assert chosen[:20] == [48] * 20 and chosen[-1] == 64


def test_a_tight_budget_gives_up_the_smallest_heads_first():
    sweep, steps = Search(1920, 1080, COVERAGE), []
    for _ in range(100):
        sweep.advance(1 / 30)
        steps.append(sweep.take(lambda shape, step: shape[0] < 260).scale)
    assert min(steps) == 2
    assert steps.count(max(steps)) >= 3


@pytest.mark.parametrize("min_size", [10, 17, 32, 300])
def test_min_size_bounds_the_search(min_size):
    search = Search(1920, 1080, COVERAGE, min_size)
    finest = min(tile.scale for tile in search.near.whole() + search.distant.whole())
    assert finest * COVERAGE.smallest_head == pytest.approx(min_size)


def test_a_dearer_variant_must_be_better_by_more_than_the_margin():
    variants = [variant(32, 4.0), variant(48, 3.0)._replace(noise=0.09), variant(64, 2.95)]
    assert Ladder(variants).suited_to(100) == tuple(variants[:2])


def test_a_dearer_kind_of_model_that_nobody_needs_does_not_starve_the_subject(monkeypatch):
    device, unhindered = settled(20)
    least = device.rig.least
    monkeypatch.setattr(Rig, "least", 2 * least)
    plans = resolutions(device.run(120, 0.65 * unhindered)[60:])
    assert all(len(plan) == 20 and min(plan) < 64 for plan in plans)
    assert [plan[0] for plan in plans] == [64] * 60
