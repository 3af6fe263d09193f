"""The machinery of the papers' tables, on data small enough for a test."""

from collections import Counter
from dataclasses import replace

import pytest
import torch

from cbof.benchmarks.papers import runs
from cbof.benchmarks.papers.draws import drawn
from cbof.benchmarks.papers.report import beside
from cbof.benchmarks.papers.tdp_split import Protocol, Split
from cbof.model.data.layouts import read_data


@pytest.fixture(scope="module")
def photos(shapes):
    return drawn(read_data(shapes).photos, 0, train=10, val=3, test=5)


def test_a_draw_takes_so_many_of_each_class(photos):
    counts = Counter((photo.label, photo.split) for photo in photos)
    assert [counts["ring", split] for split in ("train", "val", "test", "unused")] == [10, 3, 5, 2]
    assert drawn(photos, 1, train=10) != drawn(photos, 0, train=10)


def test_ours_stands_beside_the_papers():
    assert [beside(0.5, None), beside([1, 2, 3], 0.8)] == ["0.50", "2.00 ± 1.00 (0.80)"]


def test_a_finished_row_is_not_trained_again(shapes, photos, tmp_path, monkeypatch):
    recipe = {"data": shapes, "out": tmp_path, "backbone": "A", "hidden": 8, "epochs": 2}
    table = runs.Runs(recipe, replace(read_data(shapes), photos=photos))
    first = table.across_sizes("flatten", (20, 24, 28), (28, 20))
    assert (list(first.errors), first.parameters) == ([28, 20], 1024 * 8 + 8 + 8 * 3 + 3)
    monkeypatch.setattr(runs, "make_trainer", None)
    assert table.across_sizes("flatten", (20, 24, 28), (28, 20)) == first


class TellingFeatures:
    """Maps that give the class away, except in the test split, where they name the next one."""

    def maps(self, photos, side):
        generator = torch.Generator().manual_seed(side)
        maps = torch.rand(len(photos), 8, side, generator=generator) / 10
        for row, photo in zip(maps, photos, strict=True):
            number = ("disc", "ring", "stripes").index(photo.label)
            row[(number + (photo.split == "test" and self.lying)) % 3] += 1
        yield maps

    def fully_connected(self, photos, side):
        return next(self.maps(photos, side)).mean(2)


def test_tdps_table_chooses_on_validation_and_scores_on_test(photos):
    features, chosen = TellingFeatures(), []
    protocol = Protocol((4, 12), 1.0, (5, 10), (0.1, 1), (0, 1), "train")
    for features.lying, accuracy in ((False, 100), (True, 0)):
        split = Split(photos, features, protocol)
        rows = split.accuracies()
        assert len(rows) == 9
        assert all(row == [accuracy] * 3 for row in rows.values())
        chosen.append(split.chosen)
    assert chosen[0] == chosen[1]
