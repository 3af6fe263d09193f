"""YuNet as pipelines commonly run it: on the whole frame, 640 px wide, in onnxruntime."""

import math
from pathlib import Path

import cv2
import numpy as np

from cbof.runtime.files import existing_file
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.model_file import open_onnx

WIDTH = 640
_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{kind}_{stride}" for stride in _STRIDES for kind in ("cls", "obj", "bbox")]
_MOST_OVERLAP = 0.3


class WholeFrameYuNet:
    def __init__(self, path: Path, threshold: float) -> None:
        self._session = open_onnx(existing_file(path, "YuNet's model"), 1).session
        self._threshold = threshold

    def detect(self, image: Image) -> list[Detection]:
        """Best first."""
        step = image.shape[1] / WIDTH
        height = round(len(image) / step)
        batch = np.zeros((1, 3, math.ceil(height / 32) * 32, WIDTH), np.float32)
        batch[0, :, :height] = cv2.resize(image, (WIDTH, height)).transpose(2, 0, 1)
        outputs = self._session.run(_OUTPUTS, {self._session.get_inputs()[0].name: batch})
        boxes, scores = [], []
        for index, stride in enumerate(_STRIDES):
            kind, presence, shapes = (x[0] for x in outputs[3 * index : 3 * index + 3])
            likelihood = np.sqrt(kind * presence)[:, 0]
            for cell in np.flatnonzero(likelihood > self._threshold).tolist():
                row, column = divmod(cell, WIDTH // stride)
                size = np.exp(shapes[cell, 2:]) * stride * step
                corner = (shapes[cell, :2] + (column, row)) * stride * step - size / 2
                boxes.append([*corner.tolist(), *size.tolist()])
                scores.append(float(likelihood[cell]))
        found = []
        for index in cv2.dnn.NMSBoxes(boxes, scores, self._threshold, _MOST_OVERLAP):
            x, y, across, down = boxes[index]
            found.append((Square.below_forehead((x, y, x + across, y + down)), scores[index]))
        return found
