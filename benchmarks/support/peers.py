"""Other head-pose networks, each fed as its makers feed it. The user supplies the files."""

from pathlib import Path

import cv2
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.files import existing_file
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.rotation import Quaternion, Vector
from cbof.runtime.images import Image
from cbof.runtime.inference.backends.onnx_runtime import OnnxRuntimeRunner
from cbof.runtime.inference.model_file import open_onnx


class OpenTrack:
    """opentrack's head-pose network, version 0.4."""

    name, resolution = "opentrack", 129
    _VIEW, _RAISED = 1.5, 0.1
    # From its box, which takes in the forehead, to ours: medians over 600 AFLW training faces.
    _DROP, _SIDE = 0.083, 0.795

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._session = open_onnx(existing_file(path, "opentrack's model"), threads).session

    def infer(self, image: Image, face: Square, mirror: bool = False) -> tuple[Quaternion, Square]:
        view = Square(face.x, face.y - self._RAISED * face.side, face.side * self._VIEW)
        grey = resample(image, view[:2], view.side / self.resolution, (self.resolution,) * 2)
        batch = (grey[:, ::-1] if mirror else grey)[None, None] * np.float32(1 / 255) - 0.5
        quaternion, box = self._session.run(["quat", "box"], {"x": batch})
        pose, (x, y, side) = (
            rotation.normalised(*quaternion[0].tolist()),
            Square.around(box[0].tolist()),
        )
        if mirror:
            pose, x = rotation.mirrored(pose), -x
        half = view.side / 2
        y += self._DROP * side
        return pose, Square(view.x + x * half, view.y + y * half, self._SIDE * side * half)

    def angles(self, image: Image, box: Box) -> Vector:
        return rotation.to_angles(self.infer(image, Square.around(box))[0])


class FsaNet:
    """FSA-Net 1x1."""

    name, resolution = "FSA-Net", 64
    _MARGIN = 0.6

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._run = open_onnx(existing_file(path, "FSA-Net's model"), threads)

    def angles(self, image: Image, box: Box) -> Vector:
        x0, y0, x1, y1 = box
        across, down = self._MARGIN * (x1 - x0), self._MARGIN * (y1 - y0)
        rows = slice(max(int(y0 - down), 0), int(y1 + down) + 1)
        columns = slice(max(int(x0 - across), 0), int(x1 + across) + 1)
        crop = cv2.resize(image[rows, columns], (self.resolution,) * 2)
        batch = (crop.transpose(2, 0, 1)[None].astype(np.float32) - 127.5) / 128
        yaw, pitch, roll = self._run(batch)[0].tolist()
        return yaw, pitch, roll


def recognised(path: Path, runner: OnnxRuntimeRunner, threads: int) -> OpenTrack | FsaNet | None:
    """The peer that this file is. FSA-Net's says so only by its name."""
    if {"quat", "box"} <= set(runner.outputs):
        return OpenTrack(path, threads)
    if "fsanet" in path.name.lower().replace("-", "").replace("_", ""):
        return FsaNet(path, threads)
    return None
