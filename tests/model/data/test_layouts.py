"""Folders of classes, and the published sets."""

import gzip
import math
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import scipy.io

from cbof import CbofError
from cbof.model.data.layouts import read_data
from cbof.model.data.published.listed_sets import read_flower17
from cbof.model.data.splits import train_and_val
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import read_photo
from cbof.runtime.sinks.records import csv_rows
from support.photos import write_classes
from support.training import trainer


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")
    return folder


def listed(folder):
    return [(x.photo.name, x.label, x.split) for x in read_data(folder).photos]


def test_class_folders_with_what_people_leave_in_them(tmp_path, caplog):
    strays = ("cat/Thumbs.db", "cat/._a.JPG", ".git/x.png", "__MACOSX/cat/a.JPG", "dog/notes.txt")
    touch(tmp_path, "cat/a.JPG", "dog/2021/b é.png", "runs/model/best.safetensors", *strays)
    touch(tmp_path, "runs/model/curves.png")
    (tmp_path / "dog" / "loop").symlink_to(tmp_path / "dog")
    assert listed(tmp_path) == [("a.JPG", "cat", ""), ("b é.png", "dog", "")]
    assert "notes.txt" in caplog.text


def test_splits_and_an_archives_own_folder(tmp_path):
    touch(tmp_path, "set/Train/cat/a.jpg", "set/valid/cat/b.jpg", "set/test/dog/c.jpg")
    expected = [("a.jpg", "cat", "train"), ("c.jpg", "dog", "test"), ("b.jpg", "cat", "val")]
    assert listed(tmp_path) == expected


def test_our_own_answers_are_not_taken_for_labels(tmp_path):
    touch(tmp_path, "cat/a.jpg", "dog/b.jpg")
    record = {"file": "cat/a.jpg", "label": "dog", "confidence": 0.5, "resolution": 32}
    (tmp_path / "answers.csv").write_bytes(csv_rows(record, header=True))
    assert listed(tmp_path) == [("a.jpg", "cat", ""), ("b.jpg", "dog", "")]


def test_a_class_may_be_called_train(tmp_path):
    touch(tmp_path, "bus/a.jpg", "train/b.jpg")
    assert listed(tmp_path) == [("a.jpg", "bus", ""), ("b.jpg", "train", "")]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/a.jpg", "dog/b.jpg", "c.jpg"], r"c\.jpg has no class"),
        (["train/cat/a.jpg", "more/dog/b.jpg"], "more is beside train"),
        (["train/a.jpg", "val/b.jpg"], "needs a folder for each class"),
        (["notes.txt"], "no folders of photos"),
    ],
)
def test_an_unclear_folder_is_named(tmp_path, names, message):
    with pytest.raises(CbofError, match=message):
        read_data(touch(tmp_path, *names))


def test_every_bad_photo_is_named_before_the_first_step(tmp_path):
    data = write_classes(tmp_path / "data", count=4)
    touch(data, "disc/bad.jpg", "ring/worse.png", "ring/x.png", "ring/y.png")
    with pytest.raises(CbofError) as raised:
        trainer(data, tmp_path / "run")
    assert str(raised.value).count("is damaged") == 4
    assert not (tmp_path / "run").exists()


def test_every_class_is_validated_and_trained(tmp_path):
    touch(tmp_path, *(f"many/{i}.jpg" for i in range(30)), "few/a.jpg", "few/b.jpg", "one/c.jpg")
    train, val = train_and_val(read_data(tmp_path).photos, tmp_path)
    assert Counter(x.label for x in val) == {"many": 3, "few": 1}
    assert Counter(x.label for x in train) == {"many": 27, "few": 1, "one": 1}


def test_mnist_zipped_or_not(tmp_path):
    digits = np.arange(12 * 4, dtype=np.uint8).reshape(12, 2, 2)
    for part, wrap, ending in (("train", gzip.compress, ".gz"), ("t10k", bytes, "")):
        for name, values in (("images-idx3", digits), ("labels.idx1", digits[:, 0, 0] % 10)):
            header = np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes()
            (tmp_path / f"{part}-{name}-ubyte{ending}").write_bytes(wrap(header + values.tobytes()))
    photos = read_data(tmp_path).photos
    assert [x.split for x in photos] == ["train"] * 10 + ["val"] * 2 + ["test"] * 12
    assert (photos[3].label, photos[3].picture().tolist()) == ("2", digits[3].tolist())
    path = tmp_path / "train-images-idx3-ubyte.gz"
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(CbofError, match=r"ubyte\.gz is damaged"):
        read_data(tmp_path)


def test_aflws_database(tmp_path):
    touch(tmp_path, "data/flickr/3/a.jpg")
    with closing(sqlite3.connect(tmp_path / "data" / "aflw.sqlite")) as database:
        database.executescript(f"""
            CREATE TABLE Faces(face_id, file_id); INSERT INTO Faces VALUES (7, 'a'), (8, 'a');
            CREATE TABLE FaceImages(file_id, filepath);
            INSERT INTO FaceImages VALUES ('a', '3/a.jpg');
            CREATE TABLE FacePose(face_id, roll, pitch, yaw);
            INSERT INTO FacePose VALUES (7, 0.1, 0.2, 0.3), (8, 0, 0, {math.radians(100)});
            CREATE TABLE FaceRect(face_id, x, y, w, h);
            INSERT INTO FaceRect VALUES (7, 10, 20, 40, 40), (8, 0, 0, 9, 9), (8, 0, 0, 9, 9);
        """)
    first, past_profile = read_data(tmp_path).faces
    assert first.angles == pytest.approx(np.degrees([0.3, 0.2, -0.1]))
    assert first.square == Square(30, 40, 40)
    turned = rotation.from_angles(*past_profile.angles)
    assert rotation.degrees_between(turned, rotation.from_angles(100, 0, 0)) < 1e-6


def test_300w_lp_keeps_one_photos_poses_together(tmp_path):
    points = np.array([[10, 50], [20, 40]])
    for name in ("AFW/AFW_1_1_0", "AFW/AFW_1_1_5", "AFW_Flip/AFW_Flip_1_1_0", "AFW/AFW_2_1_0"):
        touch(tmp_path, f"{name}.jpg")
        scipy.io.savemat(tmp_path / f"{name}.mat", {"Pose_Para": [0.1, 0.2, 0.3], "pt2d": points})
    (tmp_path / "landmarks" / "AFW").mkdir(parents=True)
    scipy.io.savemat(tmp_path / "landmarks/AFW/AFW_1_1_5_pts.mat", {"pts_2d": points.T + 100})
    with pytest.raises(CbofError, match=r"Flip_1_1_0.*`landmarks` folder"):
        read_data(tmp_path)
    (flipped := tmp_path / "landmarks" / "AFW_Flip").mkdir()
    scipy.io.savemat(flipped / "AFW_Flip_1_1_0_pts.mat", {"pts_2d": points.T})
    faces = read_data(tmp_path).faces
    assert faces[0].angles == pytest.approx(np.degrees([0.2, 0.1, 0.3]))
    assert [face.square for face in faces[:2]] == [Square(30, 30, 40), Square(130, 130, 40)]
    assert sorted(map(len, train_and_val(faces, tmp_path))) == [1, 3]


def test_biwi_is_measured_from_the_line_of_sight(tmp_path):
    """A head 45° to the right that faces along the axis seems turned away to the right."""
    (tmp_path / "01").mkdir()
    (tmp_path / "01/rgb.cal").write_text(
        "500 0 320 0 500 240 0 0 1 0 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0"
    )
    (tmp_path / "01/frame_00003_pose.txt").write_text("1 0 0 0 1 0 0 0 1 1000 -15 1045")
    (face,) = read_data(tmp_path).faces
    assert face.angles == pytest.approx((-45, 0, 0))
    assert face.square == pytest.approx((820, 240, 75))


def misses(faces, estimator):
    """For each face: degrees and overlap between its label and what the bundled model sees."""
    poses = [estimator.estimate(read_photo(x.photo), [x.square.box])[0] for x in faces]
    return np.array(
        [
            (
                rotation.degrees_between(pose.quaternion, rotation.from_angles(*face.angles)),
                face.square.iou(Square.around(pose.box)),
            )
            for face, pose in zip(faces, poses, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("folder", "layout", "count", "degrees"),
    [
        ("aflw2000", "AFLW2000", 2000, 8),
        ("pointing04", "Pointing'04", 1302, 30),  # people turned less than they were asked to
        ("formats/300W_LP", "300W-LP", 1, 10),
        ("formats/BIWI", "BIWI", 1, 10),
    ],
)
def test_real_pose_sets_are_in_our_convention(data, estimator, folder, layout, count, degrees):
    dataset = read_data(data / folder)
    assert (dataset.layout, len(dataset.faces)) == (layout, count)
    turn, overlap = np.median(misses(dataset.faces[::13], estimator), 0)
    assert turn < degrees
    assert overlap > 0.7


def test_aflw2000_is_never_trained_on(data):
    with pytest.raises(CbofError, match="for testing only"):
        train_and_val(read_data(data / "aflw2000").faces, data)


def test_real_mnist_flowers_and_indoor_lists(data, tmp_path):
    def splits(photos):
        return Counter(photo.split for photo in photos)

    assert splits(read_data(data / "mnist").photos) == {"train": 50000, "val": 10000, "test": 10000}
    first, third = read_data(data / "flower17").photos, read_flower17(data / "flower17", 3)
    assert splits(first) == splits(third) == {"train": 680, "val": 340, "test": 340}
    assert first != third
    assert set(Counter(photo.label for photo in first).values()) == {80}
    for path in (data / "formats" / "indoor67").iterdir():
        shutil.copy(path, tmp_path)
        touch(tmp_path / "Images", *path.read_text().splitlines())
    indoor = read_data(tmp_path).photos
    assert splits(indoor) == {"train": 5360, "test": 1340}
    assert len({photo.label for photo in indoor}) == 67
