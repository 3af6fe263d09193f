"""The open models' backgrounds, and the scores of the fine-tuning benchmark."""

import cv2
import numpy as np

from cbof.benchmarks.adapting import Scores
from cbof.benchmarks.labelling import open_scenes
from cbof.model.data.layouts import read_data
from cbof.runtime.images import read_photo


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
    for scene in faces:
        photo = read_photo(scene.photo)
        for x, y, side in scene.squares:
            blue, _, red = photo[round(y + 0.14 * side), round(x)]
            assert red > 230 and blue < 25


def test_heads_are_counted_at_the_threshold_that_leaves_so_many_alarms():
    scores = Scores(np.zeros(4), np.array([0.9, 0.7, 0.5, 0]), [0.8, 0.6])
    assert [scores.found_with(alarms) for alarms in range(3)] == [0.25, 0.5, 0.75]
