import numpy as np
import pytest
import torch

import cbof
from cbof.model.data.layouts import read_data
from cbof.model.tasks.bodies.bank import Seen
from cbof.model.tasks.detector.body_matching import matching_loss
from cbof.model.tasks.detector.body_samples import cell_targets
from cbof.model.tasks.detector.body_things import paste_things
from cbof.model.tasks.registry import make_trainer
from cbof.model.training.checkpoint import Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.runtime.inference import body_cells
from support.figures import write_figures


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    return write_figures(tmp_path_factory.mktemp("figures"))


def targets_of(boxes, clear):
    low, high = torch.tensor(np.array([boxes])).float().split(2, 2)
    return cell_targets(Seen(None, (low + high) / 2, high - low, torch.tensor([clear])))


@pytest.mark.parametrize("seed", range(20))
def test_perfect_cells_decode_to_two_people_side_by_side(seed):
    random = np.random.default_rng(seed)
    (x, y), height = random.uniform(10, 40, 2), random.uniform(20, 52)
    boxes = np.array([x, y, x + 0.4 * height, y + height]) + np.outer([0, 1], [9, 2, 9, 2])
    fires, _, box, *_ = targets_of(boxes, [True, True])
    cells = torch.cat([fires * 10.0 - 5, box[0], torch.ones(body_cells.WIDTH - 5, 12, 12)])
    people = body_cells.BodyCells(cells.numpy()).people(0.0)
    assert np.array(sorted(x.box for x in people)) == pytest.approx(boxes, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_things_box_is_around_what_was_pasted(seed):
    torch.manual_seed(seed)
    pictures = torch.full((8, 3, 200, 200), 2.0)
    centres, sizes = paste_things(pictures, 0.2, 0.3)
    for picture, centre, size in zip(pictures, centres, sizes, strict=True):
        places = ((picture[0] != 2).nonzero().flip(1) + 0.5) / 200 - 0.5
        assert places.amin(0) == pytest.approx(centre - size / 2, abs=0.01)
        assert places.amax(0) == pytest.approx(centre + size / 2, abs=0.01)


def test_matching_asks_for_the_same_person_and_for_nobody_where_they_are_absent():
    """Two people change sides between a pair's tiles, or a stranger takes one's place."""
    centres = torch.tensor([[[25.0, 48], [70, 48]], [[70, 48], [25, 48]]])
    clear = torch.ones(2, 2, dtype=torch.bool)
    targets = cell_targets(Seen(None, centres, torch.tensor([16.0, 40]).expand(2, 2, 2), clear))

    def loss(identities, looks):
        embeddings = torch.eye(body_cells.EMBEDDING_WIDTH)[torch.tensor(looks)]
        cells = torch.zeros(2, body_cells.WIDTH, 144)
        cells[:, body_cells.EMBEDDING] = embeddings.mT @ targets.owners.float()
        return matching_loss(cells.view(2, -1, 12, 12), targets, torch.tensor(identities), clear)

    both, replaced, swapped = [[0, 1], [0, 1]], [[0, 1], [0, 2]], [[0, 1], [1, 0]]
    assert loss(both, both) < 0.1 and loss(replaced, replaced) < 0.1
    assert min(loss(both, swapped), loss(replaced, both)) > 0.3


def test_an_unclear_person_is_neither_taught_nor_background():
    fires, counts, _, weight, *_ = targets_of([(30, 20, 50, 60)], [False])
    assert not fires.any() and not weight.any()
    assert not counts[0, 5, 5] and counts[0, :, 8:].all()


def test_it_learns_to_find_figures(figures, tmp_path):
    options = {"data": figures, "out": tmp_path, "width": 8, "batch": 8, "epochs": 1}
    run = make_trainer(options | {"learning_rate": 0.02}, read_data(figures, "detector"), Cluster())
    run.steps = run.task.steps_per_epoch = 110
    list(run.run())
    assert Checkpoint.load(tmp_path).metadata.coverage.finds == "body"
    assert cbof.evaluate(tmp_path, figures)[0]["average precision"] > 0.4


def test_a_head_detector_is_not_taken_for_a_body_detector(figures, tmp_path):
    with pytest.raises(cbof.CbofError, match="marks bodies, which --init detector does not find"):
        cbof.train(figures, tmp_path, task="detector", init="detector")
    with pytest.raises(cbof.CbofError, match="marks whole people"):
        cbof.evaluate("detector", figures)
