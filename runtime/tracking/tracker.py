"""Frames in, heads out."""

import math
from collections.abc import Iterable, Iterator
from time import perf_counter

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.lens import Lens
from cbof.runtime.geometry.rotation import AngleOrder
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.results import Face, Result
from cbof.runtime.scheduling.budget import Budget
from cbof.runtime.scheduling.costs import measure_costs
from cbof.runtime.sources import open_source
from cbof.runtime.sources.frame import Frame
from cbof.runtime.tracking.pipeline import Follower
from cbof.runtime.tracking.tracks import Track

_PHOTO_STEP = 1.0  # a photo has one chance, so it is searched more finely than a stream
_A_REAL_GAP = 0.1  # seconds between calls


class HeadTracker:
    """Finds and follows heads, spending at most `budget_ms` on a frame.

    >>> tracker = HeadTracker(budget_ms=5)
    >>> for result in tracker.stream("flight.mp4"):
    ...     print([(face.id, face.yaw) for face in result.faces])

    `budget` is the same as text: "5ms", or "15%" of the frame period. With neither, it spends
    what buys accuracy and no more. `fps` is the rate of frames given by calling the tracker.
    One tracker serves one stream at a time.
    """

    def __init__(
        self,
        budget_ms: float | None = None,
        threads: int = 1,
        *,
        budget: str | None = None,
        model: PathLike = "pose",
        detector: PathLike = "detector",
        backend: str = "auto",
        resolution: int | None = None,
        max_faces: int = MAX_FACES,
        smooth: bool = True,
        angles: AngleOrder = "aflw",
        fov: float | None = None,
        fps: float = 30.0,
    ) -> None:
        if not 1 <= max_faces <= MAX_FACES:
            raise CbofError(
                f"max faces must be from 1 to the limit of {MAX_FACES}, not {max_faces}"
            )
        self._budget = Budget.given(budget_ms, budget, fps)
        self._lens = None if fov is None else Lens(fov)
        self._period = 1 / fps
        self.estimator = PoseEstimator(model, threads, backend, angles)
        ladder = self.estimator.ladder
        if resolution is not None:
            fixed = self.estimator.model.description.checked(resolution)
            ladder = tuple(rung for rung in ladder if rung.resolution == fixed)
        finder = open_detector(detector, threads, backend)
        self.costs = measure_costs(self.estimator, finder, perf_counter)
        self._follower = Follower(
            self.estimator, finder, ladder, self.costs, perf_counter, max_faces, smooth
        )
        self.reset()

    @property
    def budget_ms(self) -> float | None:
        """May be set between frames. None is no limit."""
        return self._budget.milliseconds(self._period) if self._budget else None

    @budget_ms.setter
    def budget_ms(self, milliseconds: float | None) -> None:
        self._budget = None if milliseconds is None else Budget(milliseconds)

    def smallest_budget_ms(self, faces: int = 1) -> float:
        """What the cheapest plan for this many faces needs, at the device's present speed."""
        return self._follower.cheapest_plan(faces) * 1000

    def reset(self) -> None:
        """Forget every face, ready for another stream."""
        self._follower.restart()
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
        if frame.independent:
            self._follower.restart()
        elif self._budget:
            budget_ms = self._budget.milliseconds(frame.period)
        self._follower.prepare(width, height, _PHOTO_STEP if frame.independent else None)
        seconds = math.inf if budget_ms is None else budget_ms / 1000
        tracks = self._follower.step(image, frame.time, frame.period, started, seconds)
        faces = [self._face(track, width, height) for track in tracks]
        ended = self._follower.finish()
        if frame.independent:
            self._follower.restart()
        return Result.of(frame, image, started, ended, budget_ms, faces)

    def _face(self, track: Track, width: int, height: int) -> Face:
        pose, order = track.rotation, self.estimator.angles
        camera = self._lens.view(track.square, pose, width, height, order) if self._lens else None
        angles = rotation.to_angles(pose, order)
        return Face(
            track.square.box, *angles, pose, track.confidence, track.resolution, track.id, camera
        )
