"""The face, head and head-detector recipes at a toy size, on made-up sources."""

import json
import shutil
from itertools import count

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest
import scipy.io
import torch

from cbof import CbofError
from cbof.model.data.layouts import read_data
from cbof.model.tasks.options import OPTIONS
from cbof.model.training.checkpoint import LAST, Checkpoint
from cbof.model.training.config import checked
from cbof.runtime.inference import bundled, head_row
from cbof.runtime.inference.model_file import Model
from cbof.runtime.inference.terms import restrictions
from recipes import __main__ as command
from recipes.heads.models import MODELS, recipe
from recipes.heads.plan import FULL, Plan
from recipes.heads.runs import finished
from recipes.labelling import features, head_poses
from recipes.labelling.marks import read_marks
from recipes.sources import FOLDERS, SOURCES, Sources, files_of, manifest_of
from recipes.steps import Step, call, copied
from support.avatars import write_avatar

RUNS = {name: {"epochs": 1, "batch": 64} for name in FULL.runs}
for name in ("first-pose", "first-head", "first-pose-open", "first-head-open"):
    RUNS[name] |= {"width": 8, "blocks": 1, "codewords": 4, "hidden": 8, "resolutions": [16]}
for name in ("first-head-detector", "first-head-detector-open", "detector", "detector-open"):
    RUNS[name] |= {"batch": 16} | ({"width": 8} if name.startswith("first") else {})
TOY = Plan(
    # A batch of 100 heads or 25 scenes shows one person, and a second one has to validate.
    {name: {"heads": 104, "size": 32, "seed": 1} for name in ("head-renders", "close-renders")}
    | {name: {"scenes": 27, "seed": 1} for name in ("scene-renders", "open-scene-renders")},
    RUNS,
    {
        "published": {"sure": 0},  # toy teachers are sure of nothing
        "head_poses": {"steps": [2, 2], "non_heads": 8, "sure": 181, "usable": 181},
        "open_scenes": {"count": 8},
    },
    "fp32",
    distil=True,
)
HEADER = '<ir_version: 10, opset_import: ["": 18]>\n'
SEES_NOBODY = """yolox (float[1, 3, 416, 416] x) => (float[1, 3549, 85] rows)
<int64[3] shape = {1, 3549, 85}> { rows = ConstantOfShape(shape) }"""
# It answers with a slight roll, which its mirrored views average away.
OPENTRACK = """opentrack (float[1, 1, 129, 129] x) => (float[1, 4] quat, float[1, 4] box)
<float[1, 4] q = {0, 0, 0.04, 1}, float[1, 4] b = {-0.8, -0.8, 0.8, 0.8}>
{ quat = Identity(q) box = Identity(b) }"""
THING = "<object><name>head</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
THING += "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
# The small heads are left to the second teacher.
HEADS = [(4, 4, 44, 44), *((4 + 24 * i, 60, 25 + 24 * i, 81) for i in range(4))]


def write_sources(root, wider):
    seeds = count()

    def place(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    def photo(name):
        blocks = np.random.default_rng(next(seeds)).integers(0, 255, (14, 14, 3), np.uint8)
        cv2.imwrite(str(place(name)), cv2.resize(blocks, (112, 112)))

    for person in ("Ana", "Bo"):
        write_avatar(place(f"valid/{person}.glb"))
    cv2.imwrite(str(place("hdri/sky.hdr")), np.random.default_rng(0).random((64, 128, 3), "f"))
    shutil.copytree(wider, root / "wider" / "data")
    for i in range(15):
        photo(f"fairface/train/{i}.jpg")
    rows = ["file,split,yaw,pitch,roll"]
    for i in range(6):
        photo(f"aflw/images/{i}.webp")
        rows.append(f"images/{i}.webp,{'train' if i else 'val'},{10 * i},0,0")
    place("aflw/labels.csv").write_text("\n".join(rows))
    marks = f"<annotation>{''.join(THING.format(*box) for box in HEADS)}</annotation>"
    for i in range(3):
        for name in ("scut/JPEGImages/{}.jpg", "helmets/images/{}.png", "cfp/Images/1/{}.jpg"):
            photo(name.format(i))
        place(f"scut/Annotations/{i}.xml").write_text(marks)
        place(f"helmets/annotations/{i}.xml").write_text(marks)
        photo(f"lsp/images/im{i + 1:05d}.jpg")
    joints = np.tile([[[50.0], [60], [1]]], (14, 1, 3))
    joints[13, 1] = 25  # the crown
    scipy.io.savemat(root / "lsp/joints.mat", {"joints": joints})
    for name in ("Faces/1.jpg", "ant/1.jpg"):
        photo(f"caltech/101_ObjectCategories/{name}")
    photo("scene15/data/train/Coast/1.jpg")
    photo("imagenet/a.JPEG")
    for text, name in (SEES_NOBODY, "yolox/yolox_nano"), (OPENTRACK, "opentrack/opentrack"):
        onnx.save(onnx.parser.parse_model(HEADER + text), place(f"{name}.onnx"))
    place("dinov2/config.json").write_text("{}")


def patches(_):
    """Stands in for DINOv2."""
    projection = torch.nn.Conv2d(3, features.CHANNELS, 14, 14).bfloat16()
    return lambda pixels: projection(pixels).flatten(2).mT


class SeesBacks(head_poses.Probe):
    """A toy probe learns nothing, and the face models need some heads from behind."""

    def __init__(self):
        super().__init__()
        self.answer.bias.data[[head_row.BINS // 2, head_row.AXIS.start + 1]] = 10


@pytest.fixture(scope="module")
def folders(tmp_path_factory, wider):
    write_sources(root := tmp_path_factory.mktemp("sources"), wider)
    manifests = {
        name: manifest_of(files_of(name, root / (source.shares or name)))
        for name, source in SOURCES.items()
    }
    (root / "manifests.json").write_text(json.dumps(manifests))
    return {name: root / name for name in FOLDERS}, root / "manifests.json"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture
def make(folders, work, tmp_path, monkeypatch):
    """With no bundled model to be had, and for an open model no restricted source either."""
    monkeypatch.setattr(bundled, "_FOLDER", tmp_path)
    monkeypatch.setattr(features, "open_backbone", patches)
    monkeypatch.setattr(head_poses, "Probe", SeesBacks)

    def made(name):
        is_open = name.endswith("-open")
        given = {x: y for x, y in folders[0].items() if SOURCES[x].is_open or not is_open}
        return recipe(name, TOY).run(work, Sources(given, folders[1]))

    return made


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_from_its_sources_and_is_not_made_twice(name, make, folders, work):
    made = make(name)
    metadata = Model(made / f"{name}.onnx", [name.split("-")[0]]).metadata
    assert bool(restrictions(metadata.terms)) != name.endswith("-open")
    assert "FairFace" in metadata.training_data
    assert Checkpoint.load(made / f"{name}.safetensors").metadata.terms == metadata.terms
    assert recipe(name, TOY).run(work, Sources({}, folders[1])) == made


def test_a_face_model_is_the_mean_of_two_runs(make, work):
    paths = work / "second-pose-run" / LAST, work / "pose-run" / LAST
    mean, first, second = (
        Checkpoint.load(x).network.head[-1].weight.double()
        for x in (make("pose") / "pose.safetensors", *paths)
    )
    assert not torch.equal(first, second) and torch.allclose(mean, (first + second) / 2)


def test_each_teacher_labels_its_share(make, work):
    make("head")
    marks = read_marks(work / "head-poses" / "scut-marks.csv")
    labellers = {
        (x.head.side > 30, x.labeller) for heads in marks.values() for x in heads if x.pose
    }
    assert labellers == {(True, "face-teacher.onnx"), (False, "dinov2-probe")}
    assert len(read_data(work / "backgrounds", "detector").scenes) == 3  # without Caltech's faces
    faces = read_data(work / "cfp-faces", "pose").faces
    assert np.abs([x.angles for x in faces]).max() < 0.01


def test_every_bundled_model_has_a_recipe_and_they_can_share_a_folder():
    assert sorted(command.MODELS) == bundled.bundled_models()
    records, sources = {}, Sources({})

    def visit(step):
        known = step.name in records
        assert records.setdefault(step.name, step.record(sources)) == step.record(sources)
        for need in () if known else step.needs:
            if isinstance(need, Step):
                visit(need)

    for name in command.MODELS:
        visit(command.recipe(name))


def test_the_full_plan_holds_only_options_that_training_takes():
    for options in FULL.runs.values():
        assert all(checked(OPTIONS[name], value) for name, value in options.items())


@pytest.mark.parametrize("name", ["head", "person"])
def test_longer_multiplies_the_epochs(name):
    usual, longer = (command.recipe(name, x).needs[0].settings["epochs"] for x in (1, 3))
    assert longer == 3 * usual


def test_an_open_model_refuses_the_labels_of_a_restricted_teacher():
    run = call("run", print, also=[call("labels", print, model=copied("opentrack") / "a.onnx")])
    with pytest.raises(CbofError, match=r"pose-open may not come from .* opentrack"):
        finished("pose-open", [run], copied("valid"))
