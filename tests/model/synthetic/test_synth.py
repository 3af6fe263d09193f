"""`cbof synth`, on an avatar whose nose and left ear show which way it faces."""

import csv
import shutil
from random import Random

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cbof import CbofError
from cbof.model.data.layouts import read_data
from cbof.model.synthetic import shots
from cbof.model.synthetic.avatar import Avatar, person_of
from cbof.model.synthetic.looks import Light, random_look
from cbof.model.synthetic.posture import matrix, turn, walking
from cbof.model.synthetic.renderer import Camera, Person, Renderer
from cbof.runtime.geometry import rotation
from support.avatars import write_avatar
from support.tools import assert_refused, cbof

EVEN_LIGHT = Light((0, -1, 0), (0, 0, 0), (1, 1, 1), (1, 1, 1))


@pytest.fixture(scope="module")
def avatar(avatars):
    return Avatar.load(next(avatars.iterdir()))


@pytest.fixture(scope="module")
def renderer():
    return Renderer()


def bare(avatar, to_camera, centre, head=(0, 0, 0)):
    look = random_look(avatar, Random(0))._replace(extras=[], build=(1, 1, 1), redressed=0, brim=0)
    return Person(avatar, look, walking(avatar, 0, 0, head), to_camera, np.array(centre, float))


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


@pytest.mark.parametrize(
    ("body", "elevation", "head"),
    [(0, 0, (30, 0, 0)), (20, 0, (20, 20, 0)), (60, 40, (-10, 0, 15)), (10, 60, (40, 15, -10))],
)
def test_the_label_says_where_the_nose_and_ear_are_drawn(avatar, renderer, body, elevation, head):
    camera = Camera(200, 200, 120 * 100, shots.looking_down(elevation))
    person = bare(avatar, camera.from_world @ matrix(turn(body)), (0, 0, 100), head)
    picture = renderer.draw([person], camera, EVEN_LIGHT).astype(int)
    # The avatar's own axes are the label's, but for the small pitch that it has at rest.
    axes = (Rotation.from_quat(person.rotation) * Rotation.from_euler("x", -4.5, True)).as_matrix()
    for channel, wanted in ((2, -axes[:2, 2] * 0.41), (1, axes[:2, 0] * 0.33)):
        rows, columns = np.nonzero(picture[..., channel] > picture[..., 0] + 100)
        drawn = (np.array([columns.mean(), rows.mean()]) + 0.5 - 100) / 120
        np.testing.assert_allclose(drawn, wanted, atol=0.045)


def test_the_angles_follow_the_convention(avatar):
    def angles(*arguments):
        return rotation.to_angles(bare(avatar, *arguments).rotation, "yaw-first")

    assert angles(matrix(turn(170)), (0, 0, 50))[0] == pytest.approx(170)
    assert angles(shots.looking_down(40), (0, 0, 50))[:2] == pytest.approx((0, -44.5))
    # Someone on the right, who faces along the optical axis, looks to the right of the lens.
    assert angles(np.eye(3), (50, 0, 50))[0] == pytest.approx(-45)


def test_the_box_runs_from_crown_to_chin(avatar, renderer):
    camera = Camera(200, 200, 100 * 100, np.eye(3))
    person = bare(avatar, np.eye(3), (0, 0, 100))
    rows = np.flatnonzero(renderer.draw([person], camera, EVEN_LIGHT)[:, 100, 3] > 127)
    _, top, _, bottom = person.head(camera).box
    assert (rows[0], rows[np.diff(rows, append=999) > 1][0]) == pytest.approx(
        (top + 6, bottom), abs=2
    )  # 6 for hair


def test_a_hidden_head_is_known_to_be(avatar, renderer):
    camera = Camera(100, 100, 600, np.eye(3))
    people = [bare(avatar, np.eye(3), centre) for centre in ((0, 0, 30), (0, 0, 40), (3.3, -2, 40))]
    renderer.draw(people, camera, EVEN_LIGHT)
    shares = [renderer.visible_share(person, camera) for person in people]
    assert shares == pytest.approx([1, 0, 0.5], abs=0.1)


def test_it_covers_every_side_and_height_and_holds_people_out(renders):
    rows = list(csv.DictReader((renders / "heads" / "labels.csv").open()))
    yaws, heights = (
        [float(row[name]) for row in rows if row[name]] for name in ("yaw", "elevation")
    )
    assert np.histogram(yaws, 8, (-180, 180))[0].min() > 20
    assert -28 < min(heights) < -15 and 60 < max(heights) < 72
    splits = {(row["person"], row["split"]) for row in rows if row["person"]}
    assert sorted(split for _, split in splits) == ["test", "train", "val"]


def test_cbof_train_reads_both_sets(renders):
    heads, scenes = (read_data(renders / name) for name in ("heads", "scenes"))
    assert (heads.task, scenes.task, len(scenes.scenes)) == ("head", "detector", 60)
    assert cv2.imread(str(renders / "contact-sheet.jpg")).std() > 10
    for row, head in zip(
        csv.DictReader((renders / "heads" / "labels.csv").open()), heads.heads[:20], strict=False
    ):
        stated = rotation.from_angles(
            *(float(row[x]) for x in ("yaw", "pitch", "roll")), "yaw-first"
        )
        assert rotation.degrees_between(stated, head.rotation) < 0.05


def test_a_broken_run_resumes_to_the_same_files(avatars, renders, tmp_path):
    shutil.copytree(renders, out := tmp_path / "set")
    next((out / "heads" / "0001").glob(".*")).unlink()
    (out / "heads" / "0001" / "05.png").write_bytes(b"cut off")
    (out / "heads" / "labels.csv").unlink()
    untouched = (out / "heads" / "0000" / "00.png").stat().st_mtime_ns
    cbof("synth", avatars, "--out", out, "--heads", 300, "--scenes", 60, "--size", 64, check=True)
    assert contents(out) == contents(renders)
    assert (out / "heads" / "0000" / "00.png").stat().st_mtime_ns == untouched
    assert_refused(cbof("synth", avatars, "--out", out, "--size", 64, "--seed", 1), "other seed")


def test_no_other_folder_is_written_into(avatars):
    assert_refused(cbof("synth", avatars, "--out", avatars), "holds other files")


@pytest.mark.parametrize("options", [{"compressed": True}, {"prefix": "mixamorig:"}])
def test_other_ways_to_save_an_avatar_give_the_same_one(avatar, tmp_path, options):
    other = Avatar.load(write_avatar(tmp_path / "other.glb", **options))
    np.testing.assert_array_equal(other.parts[0].mesh.vertices, avatar.parts[0].mesh.vertices)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"rigged": False}, "not rigged"), ({"without": ["Neck"]}, "no bone named Neck")],
)
def test_an_avatar_without_our_rig_is_named_before_any_picture(avatars, tmp_path, options, cause):
    shutil.copytree(avatars, folder := tmp_path / "avatars")
    write_avatar(folder / "Zed.glb", **options)
    assert_refused(cbof("synth", folder, "--out", tmp_path / "set"), "Zed.glb", cause)
    assert not (tmp_path / "set").exists()


@pytest.mark.parametrize("keep", [0, 10, 500, -300])
def test_a_damaged_avatar_is_named(tmp_path, keep):
    path = write_avatar(tmp_path / "cut.glb")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(CbofError, match=r"cut\.glb cannot be used"):
        Avatar.load(path)


def test_missing_avatars(tmp_path):
    assert_refused(cbof("synth", tmp_path / "absent", "--out", tmp_path / "set"), "do not exist")
    assert_refused(cbof("synth", tmp_path, "--out", tmp_path / "set"), "holds no avatar")


def test_outfits_are_one_person(tmp_path):
    names = ("Ana_1_Casual", "Ana_1_Formal", "Ana_2")
    assert [person_of(tmp_path / f"{name}.glb") for name in names] == ["Ana_1", "Ana_1", "Ana_2"]
