"""A classifier on each tracked person, with a made-up network that tells red from blue."""

import csv
import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbof.runtime.crop import Preprocessing
from cbof.runtime.inference import classifier
from cbof.runtime.inference.metadata import Metadata, Rung
from cbof.runtime.inference.person_crops import CropName, person_crop
from cbof.runtime.sinks.drawing import drawn
from cbof.runtime.sinks.records import RecordWriter
from cbof.runtime.tracking.classifying import PersonClassifier
from support.results import person, result

RED, BLUE = (0, 0, 255), (255, 0, 0)
MS_AT_32 = 0.2


@pytest.fixture
def classifying(monkeypatch):
    """On a clock that only the network moves."""

    def make(part="body", task="classification", smooth=True):
        device = SimpleNamespace(now=0.0, sides=[])

        def run(batch):
            device.now += MS_AT_32 / 1000 * (batch.shape[2] / 32) ** 2
            device.sides.append(batch.shape[2])
            return 9 * batch.mean((2, 3))[:, ::2]

        prepare = Preprocessing("scale", 1.0, "rgb", (0.0,) * 3, (1.0,) * 3)
        ladder, names = (Rung(32, 9.0), Rung(64, 3.0)), ("=red", "blue")
        metadata = Metadata(task, prepare, ladder, "", "", names, training={"part": part})
        model = SimpleNamespace(metadata=metadata, path=Path("teams.onnx"), run=run)
        monkeypatch.setattr(classifier, "Model", lambda *_: model)
        made = PersonClassifier("teams.onnx", 1, "auto", smooth, lambda: device.now)
        device.sides.clear()
        return made, device

    return make


def frame(*clothes, head=BLUE):
    """People of 70 px, the first with the id 1."""
    faces = [person(x + 1, (20 + 40 * x, 50, 50 + 40 * x, 120)) for x in range(len(clothes))]
    made = result(faces)
    for face, colour in zip(faces, clothes, strict=True):
        for box, paint in ((face.body_box, colour), (face.head_box, head)):
            x0, y0, x1, y1 = map(round, box)
            made.image[y0:y1, x0:x1] = paint
    return made


def labels(made, seen, seconds=0.1, deadline=math.inf):
    made.classify(seen, seconds, deadline)
    return [face.prediction and face.prediction.label for face in seen.faces]


@pytest.mark.parametrize(
    ("part", "label", "side"), [("body", "=red", 64), ("head", "blue", 32), (None, "=red", 64)]
)
def test_it_sees_the_part_that_it_learnt_from_at_a_size_that_suits(classifying, part, label, side):
    made, _ = classifying(part)
    made.classify_photo(photo := frame(RED))
    assert labels(made, seen := frame(RED)) == [label]
    assert photo.faces[0].prediction == seen.faces[0].prediction
    assert seen.faces[0].prediction.resolution == side


def test_a_close_up_keeps_what_the_body_showed(classifying):
    made, _ = classifying()
    close_up = frame(BLUE, BLUE)
    close_up.faces[:] = [replace(face, body_box=None) for face in close_up.faces]
    labels(made, frame(RED))
    assert labels(made, close_up) == ["=red", None]


def test_a_glimpse_is_outvoted_and_a_lasting_change_is_followed(classifying):
    made, _ = classifying()
    shown = [RED] * 20 + [BLUE] * 4 + [RED] * 20 + [BLUE] * 20
    said = [labels(made, frame(colour, BLUE)) for colour in shown]
    assert said[:50] == [["=red", "blue"]] * 50 and said[-5:] == [["blue", "blue"]] * 5
    made.reset()
    assert labels(made, frame(RED)) == ["=red"]
    raw, _ = classifying(smooth=False)
    assert [labels(raw, frame(x), 0.01)[0] for x in (RED, RED, BLUE)] == ["=red", "=red", "blue"]


def test_a_regression_gives_the_fading_mean_of_its_answers(classifying):
    (made, _), answers = classifying(task="regression"), []
    for level in (250, 100, 30, 200):
        made.classify_photo(alone := frame((0, 0, level)))
        answers.append(alone.faces[0].prediction.values["=red"])
        assert labels(made, seen := frame((0, 0, level)), 0.5) == [None]
    mean = np.average(answers, weights=np.exp(np.arange(4) * 0.5 / 1.5))
    assert seen.faces[0].prediction.values["=red"] == pytest.approx(mean)


@pytest.mark.parametrize(("budget_ms", "side"), [(1, 32), (30, 64)])
def test_everyone_gets_a_turn_within_the_time_set_aside(classifying, budget_ms, side):
    made, device = classifying()
    for _ in range(60):
        deadline = device.now + made.seconds_wanted(8, 1 / 30, budget_ms / 1000)
        said = labels(made, frame(*[RED, BLUE] * 4), 1 / 30, deadline)
        assert device.now <= deadline
    assert said == ["=red", "blue"] * 4
    assert set(device.sides[-10:]) == {side} and len(device.sides) <= 8 * 20


def test_with_no_time_it_runs_nothing_and_says_so_once(classifying, caplog):
    made, device = classifying()
    assert not any(labels(made, frame(RED), deadline=device.now)[0] for _ in range(60))
    assert not device.sides and caplog.text.count("nobody is classified") == 1


@pytest.mark.parametrize(
    ("task", "cells"),
    [
        ("classification", {"prediction_label": "'=red", "prediction_confidence": "0.9995"}),
        ("regression", {"prediction_=red": "8.571429", "prediction_blue": "0.4285714"}),
    ],
)
def test_records_and_drawings_show_it(classifying, tmp_path, task, cells):
    made, _ = classifying(task=task)
    made.classify_photo(seen := frame(RED))
    writer = RecordWriter(tmp_path / "out.csv", targets=made.targets)
    for each in (result([]), seen):
        writer.write(each)
    writer.close()
    nobody, row = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert list(row)[-2:] == list(cells) and {nobody[name] for name in cells} == {""}
    for name, cell in cells.items():
        assert row[name] == cell or float(row[name]) == pytest.approx(float(cell), abs=0.02)
    assert seen.to_record()["faces"][0]["prediction"] == seen.faces[0].prediction.to_record()
    assert (drawn(seen) != drawn(frame(RED))).any()


@given(*[st.floats(-300, 300)] * 2, *[st.floats(0, 200)] * 2)
def test_a_crop_is_mostly_of_its_box_or_is_none(x, y, width, height):
    places = np.dstack(np.meshgrid(np.arange(120), np.arange(90)))
    crop = person_crop(places, (x, y, x + width, y + height), 1.0)
    if x >= 0 and y >= 0 and x + width <= 120 and y + height <= 90 and min(width, height) > 7:
        assert crop is not None
    if crop is not None:
        assert (crop[0, 0] >= (x - 1, y - 1)).all() and crop[-1, -1, 0] <= x + width
        assert crop.size > (width - 1) * (height - 1)


@pytest.mark.parametrize("change", ["{}.png", "{} (2).png", "{} - Copy.PNG", "{} copy.jpg"])
def test_a_crop_is_known_by_its_name_after_a_file_manager_has_copied_it(change):
    name = CropName("dji_1-0a1b2c3d-track7", "head")
    assert CropName.of(Path(change.format(Path(name.file(120)).stem))) == name
    assert CropName.of(Path("my-head.png")) is None
