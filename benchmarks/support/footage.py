"""Frames to play to a tracker, and a stopwatch for what it does with them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from cbof.benchmarks.support.scenes import crowd, scene
from cbof.runtime.images import Image
from cbof.runtime.results import Result
from cbof.runtime.sources import open_source
from cbof.runtime.tracking.tracker import HeadTracker


class Footage:
    """Decoded beforehand, and played forward and back for as long as needed."""

    def __init__(self, name: str, frames: list[Image], fps: float) -> None:
        self.name, self.fps, self._frames = name, fps, frames + frames[-2:0:-1]

    @classmethod
    def of_a_crowd(cls, count: int) -> "Footage":
        name = f"720p, {count} face{'s' * (count > 1)}"
        return cls(name, [scene(crowd(count, index)) for index in range(60)], 30)

    @classmethod
    def of_a_video(cls, path: Path) -> "Footage":
        with open_source(path) as source:
            return cls(path.stem, [frame.image for frame in source], source.fps)

    def play(
        self, tracker: HeadTracker, count: int, start: int = 0, paced: bool = False
    ) -> Iterator[Result]:
        began = time.perf_counter()
        for index in range(count):
            if paced:
                time.sleep(max(began + index / self.fps - time.perf_counter(), 0))
            # The copy stands in for decoding, which empties the caches between frames.
            result = tracker(self._frames[(start + index) % len(self._frames)].copy())
            result.image = result.image[:0].copy()
            yield result


@contextmanager
def calls_to(owner: type, method: str) -> Iterator[list[tuple[tuple[Any, ...], Any, float]]]:
    """Each one's arguments, answer and milliseconds."""
    calls, original = list[tuple[tuple[Any, ...], Any, float]](), getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        answer = original(*arguments)
        calls.append((arguments[2:], answer, (time.perf_counter() - start) * 1000))
        return answer

    with patch.object(owner, method, timed):
        yield calls
