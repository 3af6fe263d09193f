"""Results drawn on their frames."""

import math

import cv2

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, to_colour
from cbof.runtime.results import Face, Prediction, Result

Colour = tuple[int, int, int]  # BGR
RED, GREEN, BLUE, WHITE = (60, 60, 255), (60, 220, 60), (255, 140, 40), (255, 255, 255)
_ID_COLOURS = ((0, 220, 255), (255, 220, 0), (255, 120, 255), (0, 150, 255), (180, 255, 180))
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SUBPIXEL_BITS = 4
# Drawn pixels. Below these, a head's axes or a bystander's caption would hide the person.
_SMALLEST_HEAD, _SMALLEST_CAPTIONED_BODY = 14, 100
_SHORTEST_ARROW = 14
_FORESHORTENING = 0.6  # of an arrow on the ground, as if seen from 37° above


def drawn(result: Result, longest_side: float = math.inf) -> Image:
    """A copy of the frame with each person's boxes, id and the way they face, and the latency."""
    if (zoom := min(longest_side / max(result.image.shape), 1.0)) < 1:
        size = [max(round(side * zoom), 1) for side in result.image.shape[1::-1]]
        method = cv2.INTER_AREA if zoom <= 0.5 else cv2.INTER_LINEAR
        image = to_colour(cv2.resize(result.image, size, interpolation=method))
    else:
        image = to_colour(result.image).copy()
    scale = max(min(image.shape[:2]) / 1100, 0.36)
    for face in reversed(result.faces):  # the subject on top
        _draw_person(image, face, zoom, scale, face is result.subject)
    budget = "" if result.budget_ms is None else f" of {result.budget_ms:.3g}"
    status = f"frame {result.frame}  {result.latency_ms:.2f}{budget} ms"
    if result.subject_id:
        status += f"  subject #{result.subject_id}" + " locked" * result.locked
        status += "" if result.subject else ", out of sight"
    _label(image, status, 0, 0, scale, RED if result.late else WHITE)
    if result.prediction:
        caption = f"{_answer(result.prediction)}  {result.prediction.resolution}px"
        _label(image, caption, 0, round(45 * scale), 1.5 * scale, GREEN)
    return image


def _answer(prediction: Prediction) -> str:
    if prediction.confidence is None:
        answer = "  ".join(f"{name} {value:.4g}" for name, value in prediction.scores.items())
    else:
        answer = f"{prediction.label} {prediction.confidence:.0%}"
    return answer.encode(errors="replace").decode()


def axis_tips(pose: Quaternion) -> list[tuple[tuple[float, float], Colour]]:
    """Where the head's own x (red), y (green) and nose (blue) point in the image."""
    (r00, r01, r02), (r10, r11, r12), _ = rotation.to_matrix(pose)
    return [((r00, r10), RED), ((r01, r11), GREEN), ((-r02, -r12), BLUE)]


def _draw_person(image: Image, face: Face, zoom: float, scale: float, is_subject: bool) -> None:
    head = _zoomed(face.head_box, zoom)
    x0, y0, _, y1 = outer = _zoomed(face.body_box or face.head_box, zoom)
    colour, thickness = _ID_COLOURS[(face.id - 1) % len(_ID_COLOURS)], max(round(scale * 3), 1)
    is_small = face.body_box is not None and y1 - y0 < _SMALLEST_CAPTIONED_BODY
    thin = max(thickness - 1, 1)
    _frame(image, outer, colour, 1 if is_small else thin)
    if is_subject:
        _frame(image, outer, WHITE, 1, gap=3 * (1 if is_small else thickness))
    if face.body_box and face.body_yaw is not None:
        _arrow_at_the_feet(image, outer, face.body_yaw, colour, thin if is_small else thickness)
    if not face.body_box or head[3] - head[1] >= _SMALLEST_HEAD:
        _frame(image, head, colour, 1)
        _axes(image, head, face.quaternion, thickness)
    answer = f" {_answer(face.prediction)}" if face.prediction else ""
    if is_small and not is_subject:
        place, size = (round(x0), round(y0) - 3), scale if answer else 0.6 * scale
        cv2.putText(image, f"{face.id}{answer}", place, _FONT, size, colour, 1, cv2.LINE_AA)
    else:
        top = y0 - 0.08 * (head[2] - head[0]) - 42 * scale
        _label(image, _about(face, is_subject) + answer, round(x0), round(top), scale, colour)


def _about(face: Face, is_subject: bool) -> str:
    """The body's yaw and heading where there is one, and else the head's."""
    if face.body_yaw is None:
        text = f"#{face.id} yaw {face.yaw:+.0f} +/-{face.uncertainty:.0f} {face.resolution}px"
        heading = face.heading
    else:
        text = f"#{face.id} body {face.body_yaw:+.0f} +/-{face.body_uncertainty or 0:.0f}"
        heading = face.body_heading
    text += "" if heading is None else f" hdg {heading:03.0f}"
    return text + ("" if face.distance is None or not is_subject else f" {face.distance:.1f}m")


def _zoomed(box: Box, zoom: float) -> Box:
    return zoom * box[0], zoom * box[1], zoom * box[2], zoom * box[3]


def _frame(image: Image, box: Box, colour: Colour, thickness: int, gap: int = 0) -> None:
    x0, y0, x1, y1 = map(round, box)
    cv2.rectangle(image, (x0 - gap, y0 - gap), (x1 + gap, y1 + gap), colour, thickness)


def _axes(image: Image, head: Box, pose: Quaternion, thickness: int) -> None:
    x0, y0, x1, y1 = head
    x, y, length = (x0 + x1) / 2, (y0 + y1) / 2, 0.55 * (x1 - x0)
    for (right, down), colour in axis_tips(pose):
        tip = _fixed_point(x + right * length, y + down * length)
        cv2.line(image, _fixed_point(x, y), tip, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _arrow_at_the_feet(image: Image, body: Box, yaw: float, colour: Colour, thickness: int) -> None:
    """It lies on the ground, and points down the picture for someone who faces the camera."""
    x0, y0, x1, y1 = body
    x, length, turn = (x0 + x1) / 2, max(0.5 * (y1 - y0), _SHORTEST_ARROW), math.radians(yaw)
    tip = x - length * math.sin(turn), y1 + length * _FORESHORTENING * math.cos(turn)
    ends = _fixed_point(x, y1), _fixed_point(*tip)
    for shade, width in (((0, 0, 0), thickness + 2), (colour, thickness)):  # to show on any ground
        cv2.arrowedLine(image, *ends, shade, width, cv2.LINE_AA, _SUBPIXEL_BITS, 0.35)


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
