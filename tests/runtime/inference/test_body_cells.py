"""The native decoding of a body detector's cells, against float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof.runtime.geometry.boxes import iou
from cbof.runtime.inference.body_cells import EMBEDDING, WIDTH, BodyCells
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE
from cbof.runtime.inference.coverage import Tile

TILE = Tile(-7, 30, (96, 56), 2.5)


def some_cells(seed):
    cells = np.random.default_rng(seed).normal(0, 1, (WIDTH, 7, 12)).astype(np.float32)
    cells[3:5] = cells[3:5] / 4 + 1.4
    return cells


def reference(cells, logits, least):
    rows, columns = np.indices(logits.shape)
    centres = (np.stack([columns, rows]) + cells[1:3]) * 8 + 0.5 + np.reshape(TILE[:2], (2, 1, 1))
    halves = 4 * np.exp(cells[3:5])
    boxes = np.vstack([centres - halves, centres + halves]).reshape(4, -1).T * TILE.scale
    cells, logits, groups = cells.reshape(WIDTH, -1), logits.ravel(), []
    for cell in (x for x in np.argsort(-logits) if logits[x] > least):
        group = next((x for x in groups if iou(boxes[x[0]], boxes[cell]) >= 0.5), None)
        groups += [] if group else [group := []]
        group.append(cell)
    for group in groups:
        weights = 1 / (1 + np.exp(-logits[group]))
        looks = cells[EMBEDDING, group] @ weights
        box = weights @ boxes[group] / weights.sum()
        yield [*box, cells[0, group].max(), cells[5, group[0]], *looks / np.linalg.norm(looks)]


def numbers(bodies):
    return np.array([[*x.box, x.score, x.thing, *x.embedding] for x in bodies])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.floats(-2, 2))
def test_people_and_matches_agree_with_float64(seed, least):
    cells = some_cells(seed)
    exact, sought = cells.astype(float), cells[EMBEDDING, 3, 3] + cells[EMBEDDING, 1, 8]
    sought /= np.linalg.norm(sought)
    cosines = np.tensordot(sought, exact[EMBEDDING], 1) / np.linalg.norm(exact[EMBEDDING], axis=0)
    matches, answer = exact[5] + 14 * (cosines - 0.6), BodyCells(cells, TILE)
    for found, wanted in (
        (answer.people(least), reference(exact, exact[0], least)),
        (answer.like(sought), reference(exact, matches, max(matches.max() - 4.5, -7))),
    ):
        assert numbers(found) == pytest.approx(np.array(list(wanted)), abs=2e-4)


@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("channel", range(8))
def test_a_broken_answer_gives_no_body_that_is_not_finite(junk, channel):
    cells = some_cells(0)
    cells[channel, 2:5] = junk
    answer = BodyCells(cells, TILE)
    assert np.isfinite(numbers(answer.people(-1) + answer.like(np.eye(24, dtype="f")[0]))).all()


def test_a_box_takes_what_fills_it():
    cells = np.zeros((WIDTH, 12, 12), np.float32)
    cells[1:5, 5, 4], cells[EMBEDDING.start, 5, 4] = (0.25, 0, np.log(2), np.log(5)), 1
    body = BodyCells(cells).in_box((25, 22, 45, 60))
    assert body.box == pytest.approx((26.5, 20.5, 42.5, 60.5)) and body.embedding[0] == 1


def answering(*votes):
    cells = np.full((WIDTH, 12, 12), -9, np.float32)
    for row, column, score, (x0, y0, x1, y1) in votes:
        centre = (np.array([x0 + x1, y0 + y1]) / 2 - FIRST_CENTRE) / STRIDE - (column, row)
        size = np.log(np.array([x1 - x0, y1 - y0]) / STRIDE)
        cells[:5, row, column] = np.log(score / (1 - score)), *centre, *size
    return BodyCells(cells)


def test_cells_that_agree_give_one_box_weighted_by_their_scores():
    cells = answering((4, 3, 0.3, (24, 20, 36, 54)), (5, 3, 0.9, (24, 24, 36, 58)))
    (body,) = cells.people(-1.4)
    assert (*body.box, body.score) == pytest.approx((24, 23, 36, 57, np.log(9)), abs=1e-4)


def test_people_who_overlap_by_half_their_width_stay_apart_and_the_best_is_first():
    left, right = (24, 20, 36, 54), (30, 20, 42, 54)
    found = answering((4, 3, 0.6, left), (4, 4, 0.8, right)).people(0.0)
    assert np.array([x.box for x in found]) == pytest.approx(np.array([right, left]), abs=1e-4)


def test_nothing_under_the_threshold_is_found():
    assert answering((4, 3, 0.3, (24, 20, 36, 54))).people(-0.4) == []
