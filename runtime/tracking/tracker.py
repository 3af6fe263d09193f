"""Frames in, people out."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from time import perf_counter
from typing import get_args

from numpy.typing import ArrayLike

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import world
from cbof.runtime.geometry.optics import Optics, checked_fov
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.bundled import default_models, with_the_open_set
from cbof.runtime.inference.given_boxes import as_boxes
from cbof.runtime.inference.metadata import joined_terms
from cbof.runtime.limits import MAX_FACES, MAX_FRAME_SIDE
from cbof.runtime.results import Result
from cbof.runtime.scheduling.budget import Budgeted
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.sources import open_source
from cbof.runtime.sources.attitude import Attitude
from cbof.runtime.sources.frame import Frame, Sensor
from cbof.runtime.sources.video import recordings
from cbof.runtime.tracking.classifying import PersonClassifier
from cbof.runtime.tracking.networks import open_networks
from cbof.runtime.tracking.parameters import DEFAULTS
from cbof.runtime.tracking.photo import people_in
from cbof.runtime.tracking.pipeline import Pipeline
from cbof.runtime.tracking.report import face_of_track
from cbof.runtime.tracking.tracks.subject import check_in_frame, parse_rule
from cbof.runtime.world.locator import Locator, checked_stature

_SMALLEST_FOR_A_FACE_MODEL = 24.0  # a head's pixels
_PERIOD_FRAMES = 9  # the frame period is the median of this many steps in time


class HeadTracker(Budgeted):
    """Finds and follows people by their bodies and heads, spending at most `budget_ms` on a frame.

    >>> tracker = HeadTracker(budget_ms=5)
    >>> for result in tracker.stream("flight.mp4"):
    ...     print([(face.id, face.yaw) for face in result.faces])

    `budget` is the same as text: "5ms", or "15%" of the frame period. With neither, it spends
    what buys accuracy and no more. `fps` is the rate of frames that are given with no time.
    `model` is one or several, in place of the bundled ladder; "open" brings its own detector.
    `min_size` is the height in pixels of the smallest head to search for. `fov`, or a calibration
    file as `camera`, adds bearing and distance. `subject` is locked as by `lock`, and
    `subject_height` is their stature in metres. `classify` is a classifier's file, which gives each
    face a `prediction`. One tracker serves one stream at a time.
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
        camera: PathLike | None = None,
        subject: str | Sequence[float] | None = None,
        subject_height: float | None = None,
        classify: PathLike | None = None,
    ) -> None:
        if not 1 <= max_faces <= MAX_FACES:
            raise CbofError(
                f"max faces must be from 1 to the limit of {MAX_FACES}, not {max_faces}"
            )
        super().__init__(budget_ms, budget, fps)
        self._optics = Optics(fov, camera)
        self._stature = checked_stature(subject_height)
        self._rule = None if subject is None else parse_rule(subject)
        if min_size is not None and not 0 < min_size <= MAX_FRAME_SIDE:
            raise CbofError(f"min size is a head's height in pixels, above zero, not {min_size}")
        if angles not in get_args(AngleOrder):
            raise CbofError(f"angles must be yaw-first or aflw, not {angles!r}")
        if model is None:
            model = default_models()
        models = with_the_open_set([model] if isinstance(model, str | os.PathLike) else model)
        if not models:
            raise CbofError("model is an empty list: name one, or leave it out")
        self.networks, self.terms = open_networks(
            models, detector, threads, backend, resolution, perf_counter
        )
        self.classifier: PersonClassifier | None = None
        if classify is not None:
            self.classifier = PersonClassifier(classify, threads, backend, smooth, perf_counter)
            self.terms = joined_terms([self.terms, self.classifier.terms])
        if min_size is None and self.networks.ladders.keys() == {"pose"}:
            min_size = _SMALLEST_FOR_A_FACE_MODEL
        self.scheduler, self.parameters = Scheduler(perf_counter), DEFAULTS
        self._limits, self._smooth, self._order = (max_faces, min_size), smooth, angles
        self.reset()

    def smallest_budget_ms(self, faces: int = 1) -> float:
        """What the cheapest plan for this many people needs, at the device's present speed."""
        classifying = self.classifier.least_seconds() if self.classifier and faces else 0.0
        return (self._least_to_track(faces) + classifying) * 1000

    def reset(self) -> None:
        """Forget everyone, ready for another stream. A subject's rule applies to that too."""
        self.pipeline = Pipeline(self.networks, self.scheduler, *self._limits, self.parameters)
        self._count, self._time, self._steps = 0, math.nan, deque[float](maxlen=_PERIOD_FRAMES)
        self._locator = Locator(self._stature)
        self._zoom: float | None = None
        if self.classifier:
            self.classifier.reset()
        if self._rule:
            self.pipeline.people.subject.request(self._rule)

    def lock(self, subject: int | str | Sequence[float]) -> None:
        """From the next frame on, the subject is this person and no other.

        Give an id, "largest", "centre", a point (x, y) on someone, or a box (x0, y0, x1, y1)
        around them. A rule waits until it finds somebody, and a point for five seconds. Any
        thread may call this.
        """
        people = self.pipeline.people
        if not isinstance(subject, Integral):
            rule = parse_rule(subject)
            if self._count:
                check_in_frame(rule, *self.pipeline.search.size)
            self._rule = rule
            people.subject.request(rule)
        elif subject and any(track.id == subject for track in people.tracks):
            self._rule = None
            people.subject.request(int(subject))
        else:
            raise CbofError(f"no head has the id {subject} now")

    def unlock(self) -> None:
        """The subject stays until it has gone, or another has been clearly larger for a while."""
        self._rule = None
        self.pipeline.people.subject.request(None)

    def __call__(
        self,
        frame: Image,
        time: float | None = None,
        *,
        boxes: ArrayLike | None = None,
        attitude: Sequence[float] | None = None,
        position: Sequence[float] | None = None,
        height: float | None = None,
        fov: float | None = None,
    ) -> Result:
        """The heads in a stream's next frame, which was taken at `time` seconds.

        `boxes` of faces, heads or people are searched in place of the whole frame; known heads are
        followed either way. `attitude` is the camera's roll, pitch and yaw in degrees, as an
        autopilot gives them, and adds headings. With it, the camera's `position` (metres north,
        east and down) adds everyone's position and velocity, which its `height` above their ground
        makes better. `fov` is a zoom lens's, from this frame on.
        """
        turned, sensor = self._camera(
            attitude, position, height, self._zoom if fov is None else fov
        )
        self._zoom = sensor.fov
        if time is None:
            time = self._time + self._period if self._count else 0.0
        elif not math.isfinite(time):
            raise CbofError(f"a frame's time must be finite, not {time}")
        if time > self._time:
            self._steps.append(time - self._time)
        period = sorted(self._steps)[(len(self._steps) - 1) // 2] if self._steps else self._period
        described = Frame(frame, self._count, time, period, attitude=turned, sensor=sensor)
        return self._process(described, boxes)

    def photo(
        self,
        image: Image,
        *,
        boxes: ArrayLike | None = None,
        attitude: Sequence[float] | None = None,
        position: Sequence[float] | None = None,
        height: float | None = None,
        fov: float | None = None,
    ) -> Result:
        """The heads in a picture that stands alone: searched whole, whatever the budget."""
        turned, sensor = self._camera(attitude, position, height, fov)
        frame = Frame(image, 0, 0.0, self._period, independent=True, attitude=turned, sensor=sensor)
        return self._process(frame, boxes)

    def stream(
        self,
        source: PathLike | int,
        *,
        mirror: bool = False,
        rotate: int = 0,
        attitude: Attitude | None = None,
        fps: float | None = None,
    ) -> Iterator[Result]:
        """A result for each frame of a camera, stream, video, photo or folder of photos.

        `attitude` is a `mavlink://` address, a `.tlog` or three fixed angles. With `fps`, a
        folder's photos are the frames of one video.
        """
        if attitude is not None:
            self.check_can_use_attitude(source)
        with open_source(
            source, mirror=mirror, rotate=rotate, attitude=attitude, fps=fps
        ) as frames:
            yield from self.follow(frames)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """`stream`, for a source that is already open."""
        for recording in recordings(frames):
            self.reset()
            yield from map(self._process, recording)

    def check_can_use_attitude(self, source: object = None) -> None:
        if not (self._optics.is_given or str(source).strip().lower().startswith("ros://")):
            raise CbofError("a heading needs the lens too: give fov or camera with the attitude")

    def _camera(
        self,
        attitude: Sequence[float] | None,
        position: Sequence[float] | None,
        height: float | None,
        fov: float | None,
    ) -> tuple[Quaternion | None, Sensor]:
        if fov is None and not (attitude is None and position is None):
            self.check_can_use_attitude()
        return None if attitude is None else world.from_attitude(attitude), Sensor(
            fov=None if fov is None else checked_fov(fov),
            position=None if position is None else world.checked_position(position),
            height=None if height is None else world.checked_height(height),
        )

    def _least_to_track(self, people: int) -> float:
        return self.scheduler.budget_for(self.networks.cheapest_plan(people), people)

    def _share_of(self, budget: float, period: float) -> float:
        """The seconds for tracking, which gives up only what its cheapest plan can spare."""
        if not self.classifier or budget == math.inf:
            return budget
        people = len(self.pipeline.people.shown)
        wanted = self.classifier.seconds_wanted(people, period, budget)
        return min(max(budget - wanted, self._least_to_track(people)), budget)

    def _process(self, frame: Frame, boxes: ArrayLike | None = None) -> Result:
        started, image, sensor = self.scheduler.clock(), as_frame(frame.image), frame.sensor
        given = None if boxes is None else as_boxes(boxes, image)
        height, width = image.shape[:2]
        lens = self._optics.lens(
            width, height, sensor.mounting, sensor.lens, sensor.scalable, sensor.fov
        )
        budget_ms = min_size = None
        if frame.independent:
            people, min_size = people_in(
                image, self.networks, given, self._rule, *self._limits, self.parameters
            )
            tracks = people.shown
        else:
            budget_ms = self._budget.milliseconds(frame.period) if self._budget else None
            budget = budget_ms / 1000 if budget_ms else math.inf
            self.scheduler.begin(started, self._share_of(budget, frame.period), frame.period)
            # Our own time never stands still or goes back, whatever the stamps do.
            seconds = frame.time - self._time if frame.time > self._time else frame.period
            self._count, self._time = self._count + 1, frame.time
            tracks = self.pipeline.process(image, seconds, given, frame.attitude, lens)
            people, min_size = self.pipeline.people, self.pipeline.search.smallest_head
        faces = [face_of_track(x, self._smooth, self._order, lens, frame.attitude) for x in tracks]
        result = Result.of(frame, image, started, started, budget_ms, faces)
        result.subject_id = people.subject.track.id if people.subject.track else None
        result.locked, result.min_size = people.subject.locked, min_size
        locator = Locator(self._stature) if frame.independent else self._locator
        locator.locate(result, lens, frame.attitude)
        ended = self.scheduler.clock() if frame.independent else self.scheduler.finish()
        if self.classifier and frame.independent:
            ended = self.classifier.classify_photo(result)
        elif self.classifier:
            ended = self.classifier.classify(result, seconds, started + budget)
        result.latency_ms = (ended - started) * 1000
        if result.age_ms is not None:
            result.age_ms += result.latency_ms
        return result
