"""The recipes at a toy size, on made-up sources in the published layouts."""

import json
import pickle

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest
import scipy.io

from cbof import CbofError
from cbof.model.data.layouts import read_data
from cbof.runtime.inference.model_file import Model
from cbof.runtime.inference.terms import restrictions
from recipes import people, real_people
from recipes.sources import MANIFESTS, SOURCES, Sources, files_of, manifest_of
from recipes.steps import Step
from support.avatars import write_avatar
from support.motions import write_amc, write_bvh

RUNS = {name: {"epochs": 1, "batch": 24} for name in people.FULL.runs}
RUNS["body-detector-open"] |= {"width": 8}
RUNS["first-person-open"] |= {"width": 8, "blocks": 1, "codewords": 4, "resolutions": [16]}
TOY = people.Plan({"renders": 4}, RUNS, "fp32")
SEES_NOBODY = """<ir_version: 10, opset_import: ["": 18]>
teacher (float[1, 3, 416, 416] image) => (float[1, 3549, 85] rows) <int64[3] shape = {1, 3549, 85}>
{ rows = ConstantOfShape(shape) }"""
# Right ankle, knee and hip, then the left's upward; right wrist to left wrist; neck and crown.
FACING = [(40, 110), (40, 90), (42, 65), (58, 65), (60, 90), (60, 110), (30, 65), (33, 50)]
FACING += [(39, 30), (61, 30), (67, 50), (70, 65), (50, 25), (50, 10)]


def write_sources(root):
    noise = np.random.default_rng(0).integers(0, 255, (128, 96, 3), np.uint8)

    def place(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    write_avatar(place("valid/Ana_Casual.glb"))
    write_bvh(place("bvh/run.bvh"))
    write_amc(place("amc/01_01.amc"))
    cv2.imwrite(str(place("hdri/sky.hdr")), noise.astype(np.float32))
    photos = ["caliterra/images/IMG_9354.jpg", "seneca/images/a.jpg", "brighton/images/a.JPG"]
    photos += ["market/a/query/0001_c1.jpg", "lsp/images/im00001.jpg", "imagenet/a.JPEG"]
    photos += [
        "fairface/train/100.jpg",
        "uav/boat1/3.jpg",
        "uav/boat5/1.jpg",
        "visdrone/images/val/a.jpg",
    ]
    photos += [
        "football/images/a.jpg",
        "human/val/images/DJI.rf.0.jpg",
        "human/val/images/img.rf.0.jpg",
    ]
    for index, name in enumerate(photos):
        cv2.imwrite(str(place(name)), np.roll(noise, index, 0))
        if name.startswith(("visdrone", "football", "human")):
            place(name.replace("images", "labels")[:-3] + "txt").write_text("1 .5 .5 .2 .5")
    place("va/market_image_map_direction.pkl").write_bytes(
        pickle.dumps({"0001_c1.jpg": (1, "side")})
    )
    scipy.io.savemat(root / "lsp/joints.mat", {"joints": np.c_[FACING, np.ones(14)][..., None]})
    onnx.save(onnx.parser.parse_model(SEES_NOBODY), place("yolox/yolox_nano.onnx"))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    write_sources(root := tmp_path_factory.mktemp("sources"))
    folders = {name: root / name for name in SOURCES}
    manifests = {name: manifest_of(files_of(name, folder)) for name, folder in folders.items()}
    (root / "manifests.json").write_text(json.dumps(manifests))
    return folders, root / "manifests.json"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


def test_a_model_comes_from_its_sources_and_is_not_made_twice(folders, work):
    made = people.recipe("person", TOY).run(work, Sources(*folders))
    metadata = Model(made / "person.onnx", ["person"]).metadata
    assert restrictions(metadata.terms) and "Market-1501" in metadata.training_data
    assert len(read_data(work / "uav").people) == len(read_data(work / "human").people) == 1
    (athlete,) = read_data(work / "lsp").people[0].bodies
    assert athlete.sideless and athlete.yaw < 20
    assert people.recipe("person", TOY).run(work, Sources({}, folders[1])) == made
    with pytest.raises(CbofError, match="made in another way"):
        people.recipe("person", TOY._replace(scenes={"renders": 5})).run(work, Sources(*folders))


def test_an_open_model_needs_no_restricted_source(folders, work):
    sources = Sources({x: y for x, y in folders[0].items() if SOURCES[x].is_open}, folders[1])
    made = people.recipe("body-detector-open", TOY).run(work, sources)
    metadata = Model(made / "body-detector-open.onnx", ["detector"]).metadata
    assert metadata.coverage.finds == "body" and not restrictions(metadata.terms)


def test_an_open_model_refuses_a_restricted_source_however_far_back():
    step = Step("renders", print, [Step("grounds", print, ["uav"])])
    with pytest.raises(CbofError, match="person-open may not come from UAV123"):
        people.credited("person-open", [step])


def test_a_source_must_be_that_of_the_manifest(folders):
    assert json.loads(MANIFESTS.read_text()).keys() == SOURCES.keys()
    with pytest.raises(CbofError, match="is not the lsp of the manifest: it has 2 files"):
        Sources(folders[0]).files("lsp")
    with pytest.raises(CbofError, match="--source lsp=FOLDER"):
        Sources({}).files("lsp")


def test_the_pickle_of_views_may_not_run_code(tmp_path):
    (tmp_path / "views.pkl").write_bytes(pickle.dumps(print))
    with pytest.raises(pickle.UnpicklingError, match="asks for code"):
        list(real_people.market([], [tmp_path / "views.pkl"]))
