"""Results drawn on their frames."""

import math

import cv2

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, to_colour
from cbof.runtime.results import Face, Prediction, Result

Colour = tuple[int, int, int]  # BGR
RED, GREEN, BLUE, WHITE = (60, 60, 255), (60, 220, 60), (255, 140, 40), (255, 255, 255)
_ID_COLOURS = ((0, 220, 255), (255, 220, 0), (255, 120, 255), (0, 150, 255), (180, 255, 180))
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SUBPIXEL_BITS = 4


def drawn(result: Result, longest_side: float = math.inf) -> Image:
    """A copy of the frame with each head's box, axes, id, yaw and resolution, and the latency."""
    if (zoom := min(longest_side / max(result.image.shape), 1.0)) < 1:
        size = [max(round(side * zoom), 1) for side in result.image.shape[1::-1]]
        method = cv2.INTER_AREA if zoom <= 0.5 else cv2.INTER_LINEAR
        image = to_colour(cv2.resize(result.image, size, interpolation=method))
    else:
        image = to_colour(result.image).copy()
    scale = max(min(image.shape[:2]) / 1100, 0.36)
    for face in reversed(result.faces):  # the subject on top
        _draw_face(image, face, zoom, scale, face is result.subject)
    budget = "" if result.budget_ms is None else f" of {result.budget_ms:.3g}"
    status = f"frame {result.frame}  {result.latency_ms:.2f}{budget} ms"
    if result.subject_id:
        status += f"  subject #{result.subject_id}" + " locked" * result.locked
        status += "" if result.subject else ", out of sight"
    _label(image, status, 0, 0, scale, RED if result.late else WHITE)
    if result.prediction:
        _label(image, _caption(result.prediction), 0, round(45 * scale), 1.5 * scale, GREEN)
    return image


def _caption(prediction: Prediction) -> str:
    if prediction.confidence is None:
        answer = "  ".join(f"{name} {value:.4g}" for name, value in prediction.scores.items())
    else:
        answer = f"{prediction.label} {prediction.confidence:.0%}"
    return f"{answer}  {prediction.resolution}px".encode(errors="replace").decode()


def axis_tips(pose: Quaternion) -> list[tuple[tuple[float, float], Colour]]:
    """Where the head's own x (red), y (green) and nose (blue) point in the image."""
    (r00, r01, r02), (r10, r11, r12), _ = rotation.to_matrix(pose)
    return [((r00, r10), RED), ((r01, r11), GREEN), ((-r02, -r12), BLUE)]


def _draw_face(image: Image, face: Face, zoom: float, scale: float, is_subject: bool) -> None:
    x0, y0, x1, y1 = (zoom * corner for corner in face.head_box)
    colour, thickness = _ID_COLOURS[(face.id - 1) % len(_ID_COLOURS)], max(round(scale * 3), 1)
    cv2.rectangle(
        image, (round(x0), round(y0)), (round(x1), round(y1)), colour, max(thickness - 1, 1)
    )
    if is_subject:
        gap = 3 * thickness
        cv2.rectangle(
            image, (round(x0) - gap, round(y0) - gap), (round(x1) + gap, round(y1) + gap), WHITE
        )
    x, y, length = (x0 + x1) / 2, (y0 + y1) / 2, 0.55 * (x1 - x0)
    for (right, down), axis_colour in axis_tips(face.quaternion):
        tip = _fixed_point(x + right * length, y + down * length)
        cv2.line(
            image, _fixed_point(x, y), tip, axis_colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    text = f"#{face.id} yaw {face.yaw:+.0f} +/-{face.uncertainty:.0f} {face.resolution}px"
    text += "" if face.heading is None else f" hdg {face.heading:03.0f}"
    text += "" if face.distance is None or not is_subject else f" {face.distance:.1f}m"
    _label(image, text, round(x0), round(y0 - 0.15 * length - 42 * scale), scale, colour)


def _fixed_point(x: float, y: float) -> tuple[int, int]:
    return round(x * 2**_SUBPIXEL_BITS), round(y * 2**_SUBPIXEL_BITS)


def _label(image: Image, text: str, left: int, top: int, scale: float, colour: Colour) -> None:
    thickness = max(round(scale * 1.5), 1)
    (width, height), below = cv2.getTextSize(text, _FONT, scale, thickness)
    left, top = max(min(left, image.shape[1] - width - 4), 0), max(top, 0)
    cv2.rectangle(image, (left, top), (left + width + 4, top + height + below + 2), (0, 0, 0), -1)
    cv2.putText(
        image, text, (left + 2, top + height + 1), _FONT, scale, colour, thickness, cv2.LINE_AA
    )


def fitted(image: Image, width: int, height: int) -> Image:
    """The image on a black ground of this size, scaled only if it is more than a pixel off."""
    rows, columns = image.shape[:2]
    if not (0 <= height - rows <= 1 and 0 <= width - columns <= 1):
        scale = min(width / columns, height / rows)
        columns, rows = max(round(columns * scale), 1), max(round(rows * scale), 1)
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    if (rows, columns) == (height, width):
        return image
    top, left = (height - rows) // 2, (width - columns) // 2
    return cv2.copyMakeBorder(
        image, top, height - rows - top, left, width - columns - left, cv2.BORDER_CONSTANT
    )
