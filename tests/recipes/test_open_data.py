"""The open models' backgrounds and faces, and the scores of the fine-tuning benchmark."""

import cv2
import numpy as np
import pytest

from cbof.benchmarks.adapting import Scores
from cbof.benchmarks.support.scenes import scene
from cbof.model.data.layouts import read_data
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of, facing
from cbof.runtime.images import read_photo
from recipes.labelling import open_faces, open_scenes


def test_each_pasted_face_lies_in_its_box(tmp_path):
    for name in ("panoramas", "faces"):
        (tmp_path / name).mkdir()
    cv2.imwrite(str(tmp_path / "panoramas" / "grey.hdr"), np.ones((64, 128, 3), np.float32))
    cv2.imwrite(str(tmp_path / "faces" / "red.png"), np.full((50, 50, 3), (0, 0, 255), np.uint8))
    open_scenes.main(tmp_path / "panoramas", tmp_path / "faces", tmp_path / "out", count=8)
    empty, faces = (
        read_data(tmp_path / "out" / f"{name}.csv", "detector").scenes
        for name in ("empty", "faces")
    )
    assert [len(x.squares) for x in empty + faces] == [0] * 8 + [5] * 2
    for marked in faces:
        photo = read_photo(marked.photo)
        for x, y, side in marked.squares:
            blue, _, red = photo[round(y + 0.2 * side), round(x)]
            assert red > 230 and blue < 25


def test_rendered_faces_keep_their_rotations_and_no_back_counts_as_a_face(renders, tmp_path):
    (tmp_path / "empty").mkdir()
    cv2.imwrite(str(tmp_path / "empty" / "grey.png"), np.full((80, 80, 3), 90, np.uint8))
    open_faces.rendered(tmp_path, tmp_path / "empty", renders / "scenes", [renders / "heads"])
    heads = read_data(renders / "heads", "head").heads
    faces = read_data(tmp_path / "rendered.csv", "pose").faces
    assert 0.25 * len(heads) < len(faces) < 0.7 * len(heads)
    for face in faces:
        pose = rotation.from_angles(*face.angles)
        head = min(heads, key=lambda x: rotation.degrees_between(x.rotation, pose))
        assert rotation.degrees_between(head.rotation, pose) < 0.1 and facing(pose) > -0.11
        assert face.square_in(64, 64).iou(face_of(head.square, pose)) > 0.98
    bodies = read_data(tmp_path / "bodies.csv", "detector").scenes
    clear = sum(sum(x.clear) for x in bodies)
    turned = [facing(x.rotation) for x in read_data(renders / "scenes", "head").heads]
    assert 0 < clear <= sum(x > -0.1 for x in turned) < len(turned)


def test_real_faces_are_labelled_and_carry_their_poses_onto_renders(renders, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    rolls, place = (-20, -10, 10, 20), Square(*(112 * x for x in open_faces.FAIRFACE))
    for index, roll in enumerate(rolls):
        cv2.imwrite(str(photos / f"{index}.png"), scene([place], (112, 112), roll))
    open_faces.real(tmp_path, photos, "pose")
    faces = read_data(tmp_path / "labels.csv", "pose").faces
    assert [x.angles[2] for x in faces] == pytest.approx(rolls, abs=6)
    assert all(x.square_in(112, 112).iou(place) > 0.7 for x in faces)
    open_faces.heads(tmp_path, tmp_path / "labels.csv", renders / "heads")
    heads = [
        head
        for name in ("close-ups", "mixed")
        for head in read_data(tmp_path / f"{name}.csv", "head").heads
    ]
    for head, face in zip(heads, faces, strict=True):
        assert rotation.degrees_between(head.rotation, rotation.from_angles(*face.angles)) < 0.1


def test_heads_are_counted_at_the_threshold_that_leaves_so_many_alarms():
    scores = Scores(np.zeros(4), np.array([0.9, 0.7, 0.5, 0]), [0.8, 0.6])
    assert [scores.found_with(alarms) for alarms in range(3)] == [0.25, 0.5, 0.75]
