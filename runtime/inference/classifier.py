"""Frames in, classes or values out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from time import perf_counter
from typing import NoReturn

import numpy as np

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.images import Image, as_frame, read_photo
from cbof.runtime.inference.metadata import PHOTO_TASKS
from cbof.runtime.inference.model_file import Model
from cbof.runtime.results import Prediction, Result
from cbof.runtime.scheduling.budget import Budget
from cbof.runtime.scheduling.costs import Clock, quickest_times, rising
from cbof.runtime.scheduling.ladder import Ladder
from cbof.runtime.scheduling.planner import Subject
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.sources import open_source
from cbof.runtime.sources.frame import Frame

_HEADROOM = 1.3  # a single look cannot be cut short, so it is planned with room for noise


class Classifier:
    """Runs a classifier or a regression, at the best resolution that fits `budget_ms`.

    >>> classifier = Classifier("flowers.onnx", budget_ms=5)
    >>> classifier.predict("rose.jpg").label
    >>> for result in classifier.stream("flight.mp4"):
    ...     print(result.prediction.label, result.prediction.resolution)

    `budget` is the same as text: "5ms", or "15%" of the frame period. With neither, it takes
    the most accurate resolution. `fps` is the rate of frames given by calling the classifier.
    """

    def __init__(
        self,
        model: PathLike,
        budget_ms: float | str | None = None,
        threads: int = 1,
        *,
        budget: str | None = None,
        backend: str = "auto",
        resolution: int | None = None,
        fps: float = 30.0,
    ) -> None:
        self._budget, self._period = Budget.given(budget_ms, budget, fps), 1 / fps
        self.model = Model(model, PHOTO_TASKS, threads, backend)
        self._metadata = metadata = self.model.metadata
        self.classes, self.resolutions = metadata.class_names, tuple(sorted(metadata.resolutions))
        self._fixed = None if resolution is None else metadata.checked(resolution)
        self._best, self._count = Ladder(metadata.variants("")).best().resolution, 0
        if self._budget:
            self._chooser  # noqa: B018 - timed now, so that the first frame does not wait

    def __reduce__(self) -> NoReturn:
        raise CbofError("a Classifier holds its device's timings: make one in each process")

    @property
    def budget_ms(self) -> float | None:
        """May be set between frames. None is no limit."""
        return self._budget.milliseconds(self._period) if self._budget else None

    @budget_ms.setter
    def budget_ms(self, milliseconds: float | None) -> None:
        self._budget = Budget.given(milliseconds, None, 1 / self._period)
        if self._budget:
            self._chooser  # noqa: B018

    def predict(self, photo: Image | PathLike, resolution: int | None = None) -> Prediction:
        """The answer for a frame or a file, within the budget unless `resolution` is given."""
        image = read_photo(photo) if isinstance(photo, str | os.PathLike) else photo
        if resolution is not None:
            return self._look(as_frame(image), self._metadata.checked(resolution))
        prediction = self(image).prediction
        assert prediction is not None
        return prediction

    def __call__(self, frame: Image) -> Result:
        result = self._process(Frame(frame, self._count, self._count * self._period, self._period))
        self._count += 1
        return result

    def stream(
        self, source: PathLike | int, *, mirror: bool = False, rotate: int = 0
    ) -> Iterator[Result]:
        """A result for each frame of a camera, stream, video, photo or folder of photos."""
        with open_source(source, mirror=mirror, rotate=rotate) as frames:
            yield from self.follow(frames)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """`stream`, for a source that is already open."""
        return map(self._process, frames)

    @cached_property
    def _chooser(self) -> "Chooser":
        variants = self._metadata.variants(self.model.path.name)
        ladder = Ladder(x for x in variants if self._fixed in (None, x.resolution))
        image = np.full((720, 1280, 3), 110, np.uint8)
        looks: dict[object, Callable[[], object]] = {
            x: partial(self._look, image, x.resolution) for x in ladder.variants
        }
        return Chooser(ladder, quickest_times(looks, perf_counter), perf_counter)

    def _process(self, frame: Frame) -> Result:
        started, image, budget_ms = perf_counter(), as_frame(frame.image), None
        if self._budget:
            budget_ms = self._budget.milliseconds(frame.period)
            prediction = self._look(image, self._chooser.choose(started, budget_ms / 1000))
            ended = self._chooser.finish()
        else:
            prediction = self._look(image, self._fixed or self._best)
            ended = perf_counter()
        return Result.of(frame, image, started, ended, budget_ms, [], prediction)

    def _look(self, image: Image, resolution: int) -> Prediction:
        batch = self._metadata.preprocessing.batch_of_one(image, resolution)
        answer = self.model.run(batch)[0].astype(np.float64)
        if not math.isfinite(answer.sum()):
            raise CbofError(f"model {self.model.path} gave an answer that is not a number")
        if self._metadata.task == "regression":
            return Prediction(
                None, None, dict(zip(self.classes, answer.tolist(), strict=True)), resolution
            )
        odds, best = np.exp(answer - answer.max()), int(answer.argmax())
        chances = (odds / odds.sum()).tolist()
        scores = dict(zip(self.classes, chances, strict=True))
        return Prediction(self.classes[best], chances[best], scores, resolution)


class Chooser:
    """The scheduler for one look a frame: `choose`, look, then `finish`."""

    def __init__(self, ladder: Ladder, seconds: Mapping[object, float], clock: Clock) -> None:
        self._rungs, self._scheduler = (
            ladder.suited_to(math.inf),
            Scheduler(rising(ladder, seconds), clock),
        )
        self._variant = self._rungs[-1]

    def choose(self, started: float, budget: float) -> int:
        scheduler = self._scheduler
        scheduler.begin(started, budget)
        scheduler.check_budget(scheduler.costs[self._rungs[0]])
        (planned,) = scheduler.plan([Subject(self._rungs, self._variant)], headroom=_HEADROOM)
        self._variant, self._start = scheduler.affordable(self._rungs, planned), scheduler.clock()
        return self._variant.resolution

    def finish(self) -> float:
        self._scheduler.count(self._start, self._scheduler.costs[self._variant])
        return self._scheduler.finish()
