"""Linear probes, and learning from a teacher that is made up here. timm's are in `test_timm`."""

import shutil
from random import Random

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax

from cbof import CbofError
from cbof.model.data.augment import AUGMENTATIONS, varied
from cbof.model.tasks.photo import teacher_features
from cbof.model.tasks.photo.distillation import IMITATED, Lessons
from cbof.model.tasks.photo.probe import fit_probe, probe_items
from cbof.model.tasks.photo.task import epoch_items
from cbof.model.training.checkpoint import LAST, Checkpoint
from support.photos import SHAPES, drawing, write_classes
from support.training import train, trainer

SMALL = {"teacher": "edges", "width": 16, "codewords": 8, "hidden": 16, "resolutions": (24, 32)}


class Edges(torch.nn.Module):
    """With the little of timm's interface that a teacher needs."""

    def __init__(self, seen):
        super().__init__()
        self.seen, self.gain = seen, torch.nn.Parameter(torch.ones(()))
        self.pretrained_cfg = {"input_size": (3, 32, 32), "license": "research only"}
        self.pretrained_cfg |= {"mean": (0.5,) * 3, "std": (0.5,) * 3}

    def forward_intermediates(self, batch, **_):
        self.seen.append(len(batch))
        maps = [batch, *((batch - batch.roll(1, axis)).abs() for axis in (2, 3))]
        return [torch.nn.functional.avg_pool2d(torch.cat(maps, 1), 4)]


@pytest.fixture
def seen(monkeypatch):
    """The sizes of the batches that the teacher has been given."""
    sizes = []
    monkeypatch.setattr(teacher_features, "create_timm", lambda *_, **__: Edges(sizes))
    return sizes


@pytest.mark.parametrize("classes", [2, 4])
def test_a_probe_is_balanced_logistic_regression(classes):
    random = np.random.default_rng(classes)
    true = np.minimum(random.geometric(0.5, 90) - 1, classes - 1)
    features = 50 * (random.normal(size=(90, 5)) + np.eye(5)[true]) + 300
    rows = (features - features.mean(0)) / features.var(0).mean() ** 0.5
    worth = (90 / classes / np.bincount(true))[true]

    def logs(x):
        return log_softmax(rows @ x[classes:].reshape(5, classes) + x[:classes], 1)

    def cost(x):  # with two classes, the penalty is on the weights' difference
        penalty = (x[classes:] ** 2).sum() * (1 if classes == 2 else 0.5)
        return penalty - worth @ logs(x)[np.arange(90), true]

    exact = np.exp(logs(minimize(cost, np.zeros(6 * classes)).x))
    given_rows = torch.tensor(features).float()
    chances = fit_probe(given_rows, torch.tensor(true))(given_rows).softmax(1)
    np.testing.assert_allclose(chances, exact, atol=5e-3)


def test_a_probe_of_values_and_of_a_large_set():
    features = torch.randn(400, 6, generator=torch.Generator().manual_seed(0)) + 9
    values = features[:, :1] * 2 - features[:, 1:2]
    assert (fit_probe(features, values)(features) - values).abs().max() < 0.1
    classes = torch.tensor([0] * 50_000 + [1] * 3)
    assert classes[probe_items(classes)].bincount().tolist() == [2000, 3]


@given(st.sampled_from(list(AUGMENTATIONS)), st.integers(0, 999), st.sampled_from([6, 12]))
def test_a_view_is_taught_the_features_of_what_it_shows(augmentation, seed, side):
    """The photo's colours and the teacher's features both say where they are."""
    places = np.dstack(np.meshgrid(*[(np.arange(96) + 0.5) / 96] * 2)).astype(np.float32)
    features = torch.from_numpy(cv2.resize(places, (12, 12), interpolation=cv2.INTER_AREA))
    lessons = Lessons(lambda indices: [features], 1, torch.zeros(1, dtype=torch.long))
    picture, view = varied(places, AUGMENTATIONS[augmentation]._replace(exposure=1), Random(seed))
    whole = lessons.targets([0], np.eye(2, 3, dtype=np.float32)[None], 12)[0].flatten(0, 1)
    assert whole.shape[1] == IMITATED and whole.square().mean() == pytest.approx(1, abs=0.01)
    back = np.linalg.lstsq(whole.numpy(), features.flatten(0, 1).numpy() - 0.5, 1e-3)[0]
    taught = lessons.targets([0], view[None], side)[0].numpy() @ back + 0.5
    shown = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    inside = (np.abs(shown - 0.5) < 0.36).all(2)
    assert np.abs(taught - shown)[inside].max() < 0.01


def test_features_are_computed_once_and_a_stopped_run_goes_on_to_the_bit(shapes, seen, tmp_path):
    options = SMALL | {"epochs": 3, "teacher_cache": tmp_path / "kept"}
    train(shapes, tmp_path / "whole", **options)
    files = sorted((tmp_path / "kept").iterdir())
    assert sum(seen) == len(files) == 54  # not the photos that are held out
    files[0].unlink()
    files[1].write_bytes(files[1].read_bytes()[:100])
    next(x for x in trainer(shapes, tmp_path / "broken", **options).run() if x.ladder)
    train(shapes, tmp_path / "broken", **options)
    assert sum(seen) == 56
    whole, broken = (Checkpoint.load(tmp_path / x / LAST) for x in ("whole", "broken"))
    torch.testing.assert_close(
        whole.network.state_dict(), broken.network.state_dict(), atol=0, rtol=0
    )
    assert whole.metadata.terms == "edges's weights: research only"
    assert whole.metadata.training_data.endswith(", taught by edges")
    train(shapes, tmp_path / "later", init=str(tmp_path / "whole"), epochs=1)
    later = Checkpoint.load(tmp_path / "later").metadata
    assert (later.terms, later.parameters) == (whole.metadata.terms, whole.metadata.parameters)


def test_the_pupil_learns_from_unlabelled_photos(seen, tmp_path, caplog):
    data, more = write_classes(tmp_path / "few", 5), tmp_path / "more"
    more.mkdir()
    for shape, seed in ((x, y) for x in SHAPES for y in range(50, 65)):
        cv2.imwrite(str(more / f"{shape}{seed}.png"), drawing(shape, seed))
    shutil.copytree(data / "ring", more / "copies")
    run = trainer(data, tmp_path / "run", unlabelled=[more, data], epochs=25, **SMALL)
    assert "Not training on 1 photo(s) that are copies of validation photos" in caplog.text
    true = [SHAPES.index(x.stem.rstrip("0123456789")) for x in sorted(more.glob("*.png"), key=str)]
    assert run.task._lessons.chances.argmax(1)[4:].tolist() == true
    epochs = [x for x in run.run() if x.ladder]
    assert epochs[-1].loss < 0.6 * epochs[0].loss
    assert [rung.error for rung in epochs[-1].ladder] == [0, 0]
    assert np.bincount(epoch_items(2, 7)).tolist() == [4, 4] + [1] * 7


def test_a_regression_takes_no_values_from_unlabelled_photos(shapes, unseen, seen, tmp_path):
    rows = (f"{x},{index}" for index, x in enumerate(shapes.glob("*/1?.png")))
    (tmp_path / "labels.csv").write_text("\n".join(["file,size", *rows]))
    task = trainer(tmp_path, tmp_path / "run", target=["size"], unlabelled=[unseen], **SMALL).task
    answers = torch.full((2, 1), 99.0, requires_grad=True)
    task._label_loss(answers, [[0, len(task._train_truths)]]).backward()
    assert answers.grad[0] > 0 == answers.grad[1]


def test_options_that_need_a_teacher_or_photos_are_refused(shapes, seen, tmp_path):
    for options, cause in (
        ({"unlabelled": [shapes]}, "--unlabelled needs a --teacher"),
        ({"teacher_cache": tmp_path}, "--teacher-cache needs a --teacher"),
        (SMALL | {"unlabelled": [tmp_path]}, "holds no photos"),
        (SMALL | {"unlabelled": [tmp_path / "absent"]}, "is not a folder"),
        (SMALL | {"teacher_cache": shapes / "disc" / "0.png"}, "is a file"),
    ):
        with pytest.raises(CbofError, match=cause):
            trainer(shapes, tmp_path / "run", **options)
