import sys
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof import CbofError, Classifier
from cbof.benchmarks.tdp import LiteralTdp, algorithm_1
from cbof.model import (
    MultiTaskPooling,
    TaskDrivenPooling,
    average_pool,
    fit_svm,
    generalised_max_pool,
    joined,
    max_pool,
    weight_maps,
)
from cbof.model.tasks import verbs
from cbof.model.tdp import factors
from cbof.model.tdp.network import TdpNet
from cbof.model.training.checkpoint import Checkpoint
from cbof.runtime.images import read_photo
from support.tools import call, cbof


def made_maps(count=18, channels=12, positions=7, classes=3, seed=0):
    random, labels = np.random.default_rng(seed), np.arange(count) % classes
    maps = random.random((count, channels, positions)) + 0.01
    maps[np.arange(count), labels % channels] += 1
    return maps * random.uniform(1, 30, (count, 1, positions)), labels


def unit(maps):
    return maps / np.linalg.norm(maps, axis=1, keepdims=True)


def never_rises(values):
    return all(later <= earlier * (1 + 1e-9) for earlier, later in pairwise(values))


@settings(max_examples=40)
@given(
    channels=st.integers(2, 14),
    positions=st.integers(1, 14),
    classes=st.integers(2, 5),
    parameters=st.tuples(
        st.floats(0.1, 5), st.floats(0.1, 20), st.floats(0.05, 1), st.integers(1, 6)
    ),
    normalise=st.booleans(),
)
def test_it_is_the_papers_equations(channels, positions, classes, parameters, normalise):
    maps, labels = made_maps(18, channels, positions, classes)
    new, _ = made_maps(6, channels, positions + 2, classes, seed=1)
    prepare = unit if normalise else np.asarray
    ours, literal = TaskDrivenPooling(*parameters, normalise), LiteralTdp(*parameters)
    pooled = ours.fit_transform(torch.from_numpy(maps), torch.from_numpy(labels))
    np.testing.assert_allclose(pooled, literal.fit_transform(prepare(maps), labels), atol=1e-7)
    np.testing.assert_allclose(ours.weights, literal.w, atol=1e-7)
    np.testing.assert_allclose(ours.transform(new), literal.transform(prepare(new)), atol=1e-7)
    assert ours.objectives[-1] == pytest.approx(literal.equation_1(), rel=1e-6)
    assert never_rises(ours.objectives)


@pytest.mark.parametrize("positions", [49, 150])
def test_float32_stays_near_float64(positions):
    maps, labels = made_maps(30, 96, positions)
    pooled = TaskDrivenPooling().fit_transform(torch.from_numpy(maps).float(), labels)
    assert pooled.dtype == torch.float32
    expected = LiteralTdp(1, 10, 0.1, 10).fit_transform(unit(maps), labels)
    np.testing.assert_allclose(pooled, expected, atol=2e-5)


def test_the_default_does_not_care_how_large_the_features_are():
    maps, labels = made_maps()
    small, large = (TaskDrivenPooling().fit_transform(maps * x, labels) for x in (1e-3, 1e3))
    torch.testing.assert_close(small, large)


def test_batches_and_memory_maps_give_the_same_answer(tmp_path, monkeypatch):
    maps, labels = made_maps(positions=6)
    whole = TaskDrivenPooling().fit_transform(maps, labels)
    np.save(tmp_path / "maps.npy", maps)
    monkeypatch.setattr(factors, "_CHUNK_VALUES", 300)
    names = np.array(["ant", "bee", "cow"])[labels]
    for form in (
        np.load(tmp_path / "maps.npy", mmap_mode="r"),
        iter(torch.from_numpy(maps).view(18, 12, 2, 3).split(5)),
        list(maps),
    ):
        torch.testing.assert_close((tdp := TaskDrivenPooling()).fit_transform(form, names), whole)
    assert tdp.predict(made_maps(seed=2)[0]).tolist() == names.tolist()


STREAM = """
import resource, torch
from cbof.model import TaskDrivenPooling
torch.set_num_threads(1)
for batches in (4, 40):
    maps = (torch.rand(100, 512, 49) for _ in range(batches))
    TaskDrivenPooling(iterations=1).fit(maps, torch.arange(100 * batches) % 5)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def test_memory_does_not_hold_the_maps():
    few, many = map(float, call(sys.executable, "-c", STREAM).split())
    assert many - few < 130  # MB, for 360 MB more of maps


@pytest.mark.parametrize("beta", [0, 1, 4])
def test_mtdp_is_algorithm_1(beta):
    (small, labels), (large, _) = made_maps(positions=5), made_maps(positions=15, seed=1)
    literal = [LiteralTdp(1, 10, 0.1, 10), LiteralTdp(1, 5, 0.2, 10)]
    for task, maps in zip(literal, (small, large), strict=True):
        task.fit_transform(unit(maps), labels)
    algorithm_1(literal, beta, 10)
    ours = MultiTaskPooling([TaskDrivenPooling(), TaskDrivenPooling(gamma=5, mu=0.2)], beta)
    fitted, tested = ours.fit_transform([small, large], labels), ours.transform([small, large])
    for index, (task, maps) in enumerate(zip(literal, (small, large), strict=True)):
        np.testing.assert_allclose(fitted[index], task.pooled, atol=1e-7)
        np.testing.assert_allclose(tested[index], task.transform(unit(maps)), atol=1e-7)
    trace_norm = np.linalg.norm(np.hstack([task.w for task in literal]), "nuc")
    equation_12 = sum(task.equation_1() for task in literal) + beta * trace_norm
    assert ours.objectives[-1] == pytest.approx(equation_12, abs=0.05)
    assert never_rises(ours.objectives)


def test_the_other_poolings_the_join_and_equation_15():
    maps, _ = made_maps(positions=6)
    pooled = generalised_max_pool(maps, gamma=3)
    np.testing.assert_allclose(pooled, list(map(LiteralTdp(1, 3, 1, 1).equation_9, unit(maps))))
    np.testing.assert_allclose(average_pool(maps), maps.mean(2))
    np.testing.assert_allclose(max_pool(maps), maps.max(2))
    both = joined([pooled, max_pool(maps)])
    np.testing.assert_allclose(
        both, np.hstack([unit(pooled.numpy()), unit(maps.max(2))]), atol=1e-6
    )
    v = unit(maps)[4]
    alpha = np.linalg.inv(v.T @ v + np.eye(6)) @ v.T @ pooled[4].numpy()
    pictures = weight_maps(torch.from_numpy(maps).view(18, 12, 2, 3), pooled)
    np.testing.assert_allclose(pictures[4], alpha.reshape(2, 3))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_svm(classes):
    maps, labels = made_maps(classes=classes)
    features = joined([average_pool(maps)])
    assert fit_svm(features, torch.from_numpy(labels))(features).argmax(1).tolist() == list(labels)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x, y: TaskDrivenPooling().transform(x), "fit this"),
        (lambda x, y: TaskDrivenPooling(gamma=0), "above zero"),
        (lambda x, y: TaskDrivenPooling().fit(x, y[1:]), "18 maps need as many labels"),
        (lambda x, y: TaskDrivenPooling().fit(x[0], y), "m x K x N"),
        (lambda x, y: TaskDrivenPooling().fit(x * np.nan, y), "not finite"),
        (lambda x, y: TaskDrivenPooling().fit(x, y).transform(x[:, 1:]), "12 channels, not 11"),
        (lambda x, y: MultiTaskPooling([TaskDrivenPooling()] * 2), "of its own"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(CbofError, match=message):
        mistake(*made_maps())


@pytest.mark.parametrize(("positions", "lam", "gamma"), [(1, 1, 10), (49, 0.1, 1), (400, 1, 5)])
def test_the_exportable_form_pools_as_the_library_does(positions, lam, gamma):
    maps, labels = made_maps(30, 16, positions)
    tdp = TaskDrivenPooling(lam, gamma).fit(maps, labels)
    reach = float(torch.linalg.matrix_norm(tdp.weights, 2) ** 2)
    network = TdpNet(3, backbone="small", width=16, lam=lam, gamma=gamma, reach=reach)
    network.weights, network.bias = tdp.weights.float(), tdp.bias.float()
    pooled = network.pooled(torch.from_numpy(maps).float())
    np.testing.assert_allclose(pooled, tdp.transform(maps), atol=2e-4)


def test_a_tdp_classifier_trains_exports_runs_and_is_drawn(
    shapes, classifier_run, unseen, tmp_path
):
    options = ["--pooling", "TDP", "--init", classifier_run, "--gamma", 5]
    assert cbof("train", shapes, *options, "--out", tmp_path).returncode == 0
    assert Checkpoint.load(tmp_path).network.arguments["gamma"] == 5
    assert cbof("export", tmp_path).returncode == 0
    classifier = Classifier(tmp_path / "best.onnx")
    for photo in unseen.glob("*/*.png"):
        answer = classifier.predict(photo, 32)
        assert (answer.label, answer.confidence > 0.6) == (photo.parent.name, True)
    cbof("explain", tmp_path, unseen / "ring" / "100.png", "--out", tmp_path / "weights.png")
    assert read_photo(tmp_path / "weights.png").shape == (270, 750, 3)


def test_tdp_needs_a_trained_backbone(shapes, tmp_path):
    with pytest.raises(CbofError, match="trained backbone"):
        verbs.train(shapes, tmp_path, pooling="tdp")
