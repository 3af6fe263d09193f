"""The classification benchmark's splits and table."""

import shutil

import pytest

from cbof import CbofError
from cbof.benchmarks.classifiers import __main__ as benchmark
from cbof.benchmarks.classifiers import entrants
from cbof.benchmarks.classifiers.sets import splits_of
from cbof.model.data.layouts import read_data


def test_each_split_is_listed_as_it_was_drawn(shapes, tmp_path):
    first, second = splits_of(shapes, tmp_path, 2, train=8, val=4)
    listed = [(x.photo, x.label, x.split) for x in read_data(first.table).photos]
    assert listed == [(x.photo, x.label, x.split) for x in first.photos]
    assert [x.split for x in first.photos].count("test") == 24 and first.photos != second.photos
    with pytest.raises(CbofError, match="no photos left to test on"):
        splits_of(shapes, tmp_path, 1, train=16, val=4)


def test_the_test_split_is_scored_only_when_asked_for(
    shapes, classifier_file, tmp_path, monkeypatch, capsys
):
    runs = []
    monkeypatch.setattr(
        entrants.verbs, "train", lambda _, run, **options: (run.mkdir(), runs.append(options))
    )
    monkeypatch.setattr(entrants, "export_int8", lambda _, x, __: shutil.copy(classifier_file, x))
    for test in (False, True):
        benchmark.main(shapes, ["epochs=9 augment=crop"], None, test, 2, 8, 4, tmp_path)
        assert len(list(tmp_path.glob("*/*/test.json"))) == 2 * test
    assert runs == [{"epochs": 9, "augment": "crop"}] * 2
    assert "| 32 | 100.0 ± 0.0 | 100.0 ± 0.0 | 0." in capsys.readouterr().out
    with pytest.raises(CbofError, match="'speed=9' is not an option"):
        benchmark.options_in("speed=9")
