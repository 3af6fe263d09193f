"""Frames in, heads out."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Integral
from time import perf_counter

from numpy.typing import ArrayLike

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import rotation, world
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.optics import Optics
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.bundled import default_detector, default_models, with_the_open_faces
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.inference.given_boxes import as_boxes
from cbof.runtime.inference.metadata import joined_terms
from cbof.runtime.inference.observation import probability
from cbof.runtime.limits import MAX_FACES, MAX_FRAME_SIDE
from cbof.runtime.results import Face, Result
from cbof.runtime.scheduling.budget import Budgeted
from cbof.runtime.sources import open_source
from cbof.runtime.sources.frame import Frame
from cbof.runtime.tracking.frame_work import Rig
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.pipeline import Moment, Pipeline
from cbof.runtime.tracking.tracks.subject import parse_rule
from cbof.runtime.tracking.tracks.track import Track


class HeadTracker(Budgeted):
    """Finds and follows heads, spending at most `budget_ms` on a frame.

    >>> tracker = HeadTracker(budget_ms=5)
    >>> for result in tracker.stream("flight.mp4"):
    ...     print([(face.id, face.yaw) for face in result.faces])

    `budget` is the same as text: "5ms", or "15%" of the frame period. With neither, it spends
    what buys accuracy and no more. `fps` is the rate of frames given by calling the tracker.
    `model` is one or several, in place of the bundled ladder; "open" brings its own detector.
    `min_size` is the height in pixels of the smallest head to search for. `fov`, or a calibration
    file as `camera`, adds bearing and distance. `subject` is locked as by `lock`. One tracker
    serves one stream at a time.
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
    ) -> None:
        if not 1 <= max_faces <= MAX_FACES:
            raise CbofError(
                f"max faces must be from 1 to the limit of {MAX_FACES}, not {max_faces}"
            )
        super().__init__(budget_ms, budget, fps)
        self._optics = Optics(fov, camera)
        self._rule = None if subject is None else parse_rule(subject)
        if min_size is not None and not 0 < min_size <= MAX_FRAME_SIDE:
            raise CbofError(f"min size is a head's height in pixels, above zero, not {min_size}")
        if model is None:
            model = default_models()
        models = with_the_open_faces([model] if isinstance(model, str | os.PathLike) else model)
        if not models:
            raise CbofError("model is an empty list: name one, or leave it out")
        estimators = [PoseEstimator(name, threads, backend, angles) for name in models]
        finder = open_detector(detector or default_detector(models), threads, backend)
        self.rig, self._order = Rig(Networks(estimators, resolution), finder, perf_counter), angles
        self.terms = joined_terms([*(x.model.metadata.terms for x in estimators), finder.terms])
        self._new_pipeline = partial(Pipeline, self.rig, max_faces, smooth, min_size)
        self.reset()

    def smallest_budget_ms(self, faces: int = 1) -> float:
        """What the cheapest plan for this many faces needs, at the device's present speed."""
        return self.rig.scheduler.budget_for(self.rig.cheapest_plan(faces)) * 1000

    def reset(self) -> None:
        """Forget every head, ready for another stream. A subject's rule applies to that too."""
        self.pipeline, self._count, self._time = self._fresh(), 0, -self._period

    def lock(self, subject: int | str | Sequence[float]) -> None:
        """From the next frame on, the subject is this person and no other.

        Give a head's id, "largest", "centre", or a point (x, y) on someone. A rule or a point
        waits until it finds somebody. Any thread may call this.
        """
        if not isinstance(subject, Integral):
            self._rule = parse_rule(subject)
            self.pipeline.subject.lock(self._rule)
        elif any(track.id == subject for track in self.pipeline.tracks.everyone()):
            self._rule = None
            self.pipeline.subject.lock(int(subject))
        else:
            raise CbofError(f"no head has the id {subject} now")

    def unlock(self) -> None:
        """The subject stays until it has gone, or another has been clearly larger for a while."""
        self._rule = None
        self.pipeline.subject.unlock()

    def __call__(
        self,
        frame: Image,
        time: float | None = None,
        *,
        boxes: ArrayLike | None = None,
        attitude: Sequence[float] | None = None,
    ) -> Result:
        """The heads in a stream's next frame, which was taken at `time` seconds.

        `boxes` of faces, heads or people are searched in place of the whole frame; known heads are
        followed either way. `attitude` is the camera's roll, pitch and yaw in degrees, as an
        autopilot gives them, and adds each head's `heading`.
        """
        turned = self._attitude(attitude)
        if time is None:
            time = self._time + self._period
        elif not math.isfinite(time):
            raise CbofError(f"a frame's time must be finite, not {time}")
        elif time < self._time and self._count:
            self.reset()
        result = self._process(
            Frame(frame, self._count, time, self._period, attitude=turned), boxes
        )
        self._count, self._time = self._count + 1, time
        return result

    def photo(
        self,
        image: Image,
        *,
        boxes: ArrayLike | None = None,
        attitude: Sequence[float] | None = None,
    ) -> Result:
        """The heads in a picture that stands alone: searched whole, whatever the budget."""
        turned = self._attitude(attitude)
        frame = Frame(image, 0, 0.0, self._period, independent=True, attitude=turned)
        return self._process(frame, boxes)

    def stream(
        self,
        source: PathLike | int,
        *,
        mirror: bool = False,
        rotate: int = 0,
        attitude: str | None = None,
    ) -> Iterator[Result]:
        """A result for each frame of a camera, stream, video, photo or folder of photos.

        `attitude` is a `mavlink://` address, from which to read the camera's.
        """
        if attitude:
            self.check_can_use_attitude(source)
        with open_source(source, mirror=mirror, rotate=rotate, attitude=attitude) as frames:
            yield from self.follow(frames)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """`stream`, for a source that is already open."""
        self.reset()
        return map(self._process, frames)

    def check_can_use_attitude(self, source: object = None) -> None:
        if not (self._optics.is_given or str(source).strip().lower().startswith("ros://")):
            raise CbofError("a heading needs the lens too: give fov or camera with the attitude")

    def _attitude(self, angles: Sequence[float] | None) -> Quaternion | None:
        if angles is None:
            return None
        self.check_can_use_attitude()
        return world.from_attitude(angles)

    def _fresh(self, alone: bool = False) -> Pipeline:
        pipeline = self._new_pipeline(alone=alone)
        if self._rule:
            pipeline.subject.lock(self._rule)
        return pipeline

    def _process(self, frame: Frame, boxes: ArrayLike | None = None) -> Result:
        started, image, budget_ms = perf_counter(), as_frame(frame.image), None
        given = None if boxes is None else as_boxes(boxes, image)
        height, width = image.shape[:2]
        lens = self._optics.lens(width, height, frame.sensor.mounting, frame.sensor.lens)
        if self._budget and not frame.independent:
            budget_ms = self._budget.milliseconds(frame.period)
        pipeline = self._fresh(alone=True) if frame.independent else self.pipeline
        moment = Moment(image, frame.time, frame.period, given, frame.attitude, lens)
        tracks = pipeline.process(
            moment, started, math.inf if budget_ms is None else budget_ms / 1000
        )
        faces = [self._face(track, lens, frame.attitude) for track in tracks]
        result = Result.of(frame, image, started, self.rig.scheduler.finish(), budget_ms, faces)
        subject = pipeline.subject
        result.subject_id, result.locked = (
            subject.track.id if subject.track else None,
            subject.locked,
        )
        result.min_size = pipeline.finder.search.smallest_head
        return result

    def _face(self, track: Track, lens: Lens | None, attitude: Quaternion | None) -> Face:
        pose, face, variant = track.rotation, track.face, track.latest.variant
        view, distance = lens.view(face, track.head, pose, self._order) if lens else (None, None)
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
            view,
            distance,
            world.heading(attitude, view.quaternion) if attitude and view else None,
        )
