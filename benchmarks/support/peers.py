"""Other head-pose networks, each fed as its makers feed it. The user supplies the files."""

import math
from pathlib import Path

import cv2
import numpy as np

from cbof.runtime.crop import Preprocessing, resample
from cbof.runtime.files import existing_file
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.rotation import Quaternion, Vector
from cbof.runtime.images import Image, to_colour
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


class Lightweight:
    """Lightweight-HPE, exported with its outputs named roll, yaw and pitch."""

    name, resolution = "Lightweight-HPE", 224
    _VIEW = 1.5
    _INPUT = Preprocessing("scale", 1, "rgb", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._run = open_onnx(path, threads)

    def angles(self, image: Image, box: Box) -> Vector:
        crop = _colour_crop(image, box, self._VIEW, self.resolution)
        feed = {self._run.session.get_inputs()[0].name: self._INPUT.batch_of_one(crop, len(crop))}
        yaw, pitch, roll = (x.item() for x in self._run.session.run(["yaw", "pitch", "roll"], feed))
        return yaw, pitch, roll


class Tddfa:
    """3DDFA_V2, exported with its parameters' mean and deviation folded into its last layer."""

    name, resolution = "3DDFA_V2", 120

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._run = open_onnx(path, threads)

    def angles(self, image: Image, box: Box) -> Vector:
        crop = _colour_crop(image, box, math.sqrt(2), self.resolution)
        batch = (crop.transpose(2, 0, 1)[None].astype(np.float32) - 127.5) / 128
        # Two rows of a camera matrix whose y and z run against ours.
        rows = self._run(batch)[0, :8].reshape(2, 4)[:, :3] * [[1, -1, -1], [-1, 1, 1]]
        return rotation.to_angles(rotation.inverse(rotation.from_6d(rows.ravel().tolist())))


class Adas:
    """OpenVINO's head-pose-estimation-adas-0001, converted to ONNX."""

    name, resolution = "adas-0001", 60
    _VIEW, _RAISED, OUTPUTS = 1.35, 0.1, ["angle_y_fc", "angle_p_fc", "angle_r_fc"]

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._session = open_onnx(path, threads).session
        self._input = self._session.get_inputs()[0].name

    def angles(self, image: Image, box: Box) -> Vector:
        crop = _colour_crop(image, box, self._VIEW, self.resolution, self._RAISED)
        feed = {self._input: crop.transpose(2, 0, 1)[None].astype(np.float32)}
        yaw, pitch, roll = (x.item() for x in self._session.run(self.OUTPUTS, feed))
        return rotation.to_angles(rotation.from_angles(-yaw, -pitch, roll, "yaw-first"))


class FaceMesh:
    """MediaPipe's detector and mesh, for one face in a stream. It needs mediapipe 0.10.14."""

    _EYE_CORNERS, _BROW_AND_CHIN = (33, 263), (10, 152)

    def __init__(self) -> None:
        import mediapipe

        self._mesh = mediapipe.solutions.face_mesh.FaceMesh()

    def __call__(self, image: Image) -> Quaternion | None:
        """It gives no angles, so the axes are drawn between its landmarks."""
        faces = self._mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks
        if not faces:
            return None
        points, aspect, axes = faces[0].landmark, image.shape[0] / image.shape[1], []
        for first, second in (self._EYE_CORNERS, self._BROW_AND_CHIN):
            start, end = points[first], points[second]
            axes += [end.x - start.x, (end.y - start.y) * aspect, end.z - start.z]
        return rotation.from_6d(axes)


Peer = OpenTrack | FsaNet | Lightweight | Tddfa | Adas


def _colour_crop(image: Image, box: Box, view: float, side: int, raised: float = 0) -> Image:
    face = Square.around(box).moved(0, -raised, 0)
    return resample(image, face[:2], face.side * view / side, (side, side), convert=to_colour)


def recognised(path: Path, runner: OnnxRuntimeRunner, threads: int) -> Peer | None:
    """The peer that this file is: by its outputs, or where they do not tell, by its name."""
    if {"quat", "box"} <= set(runner.outputs):
        return OpenTrack(path, threads)
    if set(Adas.OUTPUTS) == set(runner.outputs):
        return Adas(path, threads)
    name = path.name.lower().replace("-", "").replace("_", "")
    named: dict[str, type[Peer]] = {"fsanet": FsaNet, "lightweighthpe": Lightweight, "3ddfa": Tddfa}
    return next((peer(path, threads) for word, peer in named.items() if word in name), None)
