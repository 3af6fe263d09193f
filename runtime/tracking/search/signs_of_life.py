"""Telling people from look-alikes: a person's picture changes, and a thing's only shifts."""

from collections import deque
from typing import NamedTuple

import cv2

from cbof.runtime.crop import resample
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.tracking.camera_motion import Motion

_VIEW, _DROP = 3.0, 0.6  # in heads: the head, the shoulders, and what is behind them
_SIDE, _MARGIN = 48, 24  # a patch's pixels, and how far it may have shifted
_EDGE = 0.06  # of the frame
_UNCHANGED = 0.97  # a correlation
_SECONDS, _MOST_WATCHED = 2.0, 32
_FIRST_RETRY = 0.06  # seconds


class _Watched(NamedTuple):
    head: Square
    patch: Image
    time: float


class SignsOfLife:
    """Remembers how doubtful candidates looked."""

    def __init__(self) -> None:
        self._watched: deque[_Watched] = deque(maxlen=_MOST_WATCHED)
        self._retries: deque[tuple[float, Square, float]] = deque(maxlen=_MOST_WATCHED)

    def has_changed(self, image: Image, head: Square, score: float, time: float) -> bool:
        """Since it was first seen about here. If it was not, it is watched from now on."""
        while self._watched and time - self._watched[0].time > _SECONDS:
            self._watched.popleft()
        near = [x for x in self._watched if x.head.iou(head) > 0.2]
        if not near:
            self._watched.append(_Watched(head, _inside(_patch(image, head, 0), image, head), time))
            self._retries.append((time + _FIRST_RETRY, head, score))
        return bool(near) and all(_correlation(x, image, head) < _UNCHANGED for x in near)

    def move(self, motion: Motion) -> None:
        """With the picture."""
        for index, watched in enumerate(list(self._watched)):
            head = watched.head.shifted(*motion(watched.head[:2]))
            self._watched[index] = watched._replace(head=head)
        for index, (time, head, score) in enumerate(list(self._retries)):
            self._retries[index] = time, head.shifted(*motion(head[:2])), score

    def due(self, time: float) -> list[tuple[Square, float]]:
        """Candidates to check again now, sooner than the search would find them."""
        due = []
        while self._retries and self._retries[0][0] <= time:
            due.append(self._retries.popleft()[1:])
        return due


def _correlation(earlier: _Watched, image: Image, head: Square) -> float:
    now = _patch(image, head._replace(side=earlier.head.side), _MARGIN)
    return float(cv2.matchTemplate(now, earlier.patch, cv2.TM_CCOEFF_NORMED).max())


def _inside(patch: Image, image: Image, head: Square) -> Image:
    """Without what lies near the frame's edges, which a shift would take out of it."""
    step, spans = head.side * _VIEW / _SIDE, []
    for centre, length in zip((head.y + _DROP * head.side, head.x), image.shape, strict=False):
        low, high = (
            round((share * length - centre) / step + _SIDE / 2) for share in (_EDGE, 1 - _EDGE)
        )
        spans.append(slice(min(max(low, 0), _SIDE - 12), max(high, 12)))
    return patch[spans[0], spans[1]] if all(x.start < x.stop for x in spans) else patch


def _patch(image: Image, head: Square, margin: int) -> Image:
    centre, size = (head.x, head.y + _DROP * head.side), (_SIDE + 2 * margin,) * 2
    grey = resample(image, centre, head.side * _VIEW / _SIDE, size)
    return cv2.GaussianBlur(grey, (0, 0), 1.5)  # so that a shift of part of a pixel is no change
