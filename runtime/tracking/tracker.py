"""Frames in, heads out."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import NoReturn

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.rotation import AngleOrder
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.inference.model_file import bundled_models, bundled_path
from cbof.runtime.inference.observation import probability
from cbof.runtime.limits import MAX_FACES, MAX_FRAME_SIDE
from cbof.runtime.results import Face, Result
from cbof.runtime.scheduling.budget import Budget
from cbof.runtime.sources import open_source
from cbof.runtime.sources.frame import Frame
from cbof.runtime.tracking.frame_work import Rig
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.pipeline import Pipeline
from cbof.runtime.tracking.tracks.track import Track

_A_REAL_GAP = 0.1  # seconds between calls


class HeadTracker:
    """Finds and follows heads, spending at most `budget_ms` on a frame.

    >>> tracker = HeadTracker(budget_ms=5)
    >>> for result in tracker.stream("flight.mp4"):
    ...     print([(face.id, face.yaw) for face in result.faces])

    `budget` is the same as text: "5ms", or "15%" of the frame period. With neither, it spends
    what buys accuracy and no more. `fps` is the rate of frames given by calling the tracker.
    `model` is one or several, in place of all the bundled ones. `min_size` is the height in pixels
    of the smallest head to search for. One tracker serves one stream at a time.
    """

    def __init__(
        self,
        budget_ms: float | str | None = None,
        threads: int = 1,
        *,
        budget: str | None = None,
        model: PathLike | Sequence[PathLike] | None = None,
        detector: PathLike | None = None,
        backend: str = "auto",
        resolution: int | None = None,
        max_faces: int = MAX_FACES,
        smooth: bool = True,
        angles: AngleOrder = "yaw-first",
        fov: float | None = None,
        fps: float = 30.0,
        min_size: float | None = None,
    ) -> None:
        if not 1 <= max_faces <= MAX_FACES:
            raise CbofError(
                f"max faces must be from 1 to the limit of {MAX_FACES}, not {max_faces}"
            )
        self._budget = Budget.given(budget_ms, budget, fps)
        self._lens = None if fov is None else Lens(fov)
        self._period = 1 / fps
        if min_size is not None and not 0 < min_size <= MAX_FRAME_SIDE:
            raise CbofError(f"min size is a head's height in pixels, above zero, not {min_size}")
        if model is None:
            model = [
                bundled_path(name) for name in bundled_models() if name.startswith(("head", "pose"))
            ]
        models = [model] if isinstance(model, str | os.PathLike) else model
        if not models:
            raise CbofError("model is an empty list: name one, or leave it out")
        estimators = [PoseEstimator(name, threads, backend, angles) for name in models]
        finder = open_detector(detector or bundled_path("detector"), threads, backend)
        self._rig, self._order = Rig(Networks(estimators, resolution), finder, perf_counter), angles
        self._new_pipeline = partial(Pipeline, self._rig, max_faces, smooth, min_size)
        self.reset()

    def __reduce__(self) -> NoReturn:
        raise CbofError(
            "a HeadTracker holds tracks and its device's timings: make one in each process"
        )

    @property
    def budget_ms(self) -> float | None:
        """May be set between frames. None is no limit."""
        return self._budget.milliseconds(self._period) if self._budget else None

    @budget_ms.setter
    def budget_ms(self, milliseconds: float | None) -> None:
        self._budget = Budget.given(milliseconds, None, 1 / self._period)

    def smallest_budget_ms(self, faces: int = 1) -> float:
        """What the cheapest plan for this many faces needs, at the device's present speed."""
        return self._rig.scheduler.budget_for(self._rig.cheapest_plan(faces)) * 1000

    def reset(self) -> None:
        """Forget every head, ready for another stream."""
        self._pipeline = self._new_pipeline()
        self._count, self._time, self._called_at = 0, -self._period, math.inf

    def __call__(self, frame: Image, time: float | None = None) -> Result:
        """The heads in a stream's next frame, which was taken at `time` seconds."""
        if time is None:
            gap = perf_counter() - self._called_at
            time = self._time + max(self._period, gap if gap > _A_REAL_GAP else 0.0)
        elif not math.isfinite(time):
            raise CbofError(f"a frame's time must be finite, not {time}")
        elif time < self._time:
            self.reset()
        result = self._process(Frame(frame, self._count, time, self._period))
        self._count, self._time, self._called_at = self._count + 1, time, perf_counter()
        return result

    def photo(self, image: Image) -> Result:
        """The heads in a picture that stands alone: searched whole, whatever the budget."""
        return self._process(Frame(image, 0, 0.0, self._period, independent=True))

    def stream(
        self, source: PathLike | int, *, mirror: bool = False, rotate: int = 0
    ) -> Iterator[Result]:
        """A result for each frame of a camera, stream, video, photo or folder of photos."""
        with open_source(source, mirror=mirror, rotate=rotate) as frames:
            yield from self.follow(frames)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """`stream`, for a source that is already open."""
        self.reset()
        return map(self._process, frames)

    def _process(self, frame: Frame) -> Result:
        started = perf_counter()
        image = as_frame(frame.image)
        height, width = image.shape[:2]
        budget_ms = None
        if self._budget and not frame.independent:
            budget_ms = self._budget.milliseconds(frame.period)
        pipeline = self._new_pipeline(alone=True) if frame.independent else self._pipeline
        seconds = math.inf if budget_ms is None else budget_ms / 1000
        tracks = pipeline.process(image, frame.time, frame.period, started, seconds)
        faces = [self._face(track, width, height) for track in tracks]
        return Result.of(frame, image, started, self._rig.scheduler.finish(), budget_ms, faces)

    def _face(self, track: Track, width: int, height: int) -> Face:
        pose, face, variant = track.rotation, track.face, track.latest.variant
        return Face(
            face.box,
            *rotation.to_angles(pose, self._order),
            pose,
            probability(track.evidence),
            variant.resolution,
            track.head.box,
            track.uncertainty,
            variant.model,
            track.id,
            self._lens.view(face, pose, width, height, self._order) if self._lens else None,
        )
