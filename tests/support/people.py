"""Made-up people who differ in their clothes."""

import cv2

from cbof.benchmarks.support.scenes import PORTRAIT_FACE, paste, portrait, scene
from cbof.runtime.geometry.boxes import Square

SIZE, RED, BLUE = (640, 360), (40, 40, 190), (190, 90, 30)


def people(clothes, size=SIZE):
    """`clothes` maps faces to colours, later ones in front."""
    frame = scene([], size)
    for face, colour in clothes.items():
        x, y, side = face
        chest, axes = (round(x), round(y + 3.2 * side)), (round(1.5 * side), round(2.6 * side))
        cv2.ellipse(frame, chest, axes, 0, 0, 360, colour, -1)
        paste(frame, portrait(), PORTRAIT_FACE, face)
    return frame


def id_at(result, square):
    ids = [face.id for face in result.faces if Square.around(face.box).iou(square) > 0.5]
    return ids[0] if len(ids) == 1 else None
