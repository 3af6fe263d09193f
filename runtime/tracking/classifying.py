"""A user's classifier on each tracked person, within the tracker's budget."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cbof.runtime.files import PathLike
from cbof.runtime.images import Image
from cbof.runtime.inference.classifier import Classifier
from cbof.runtime.inference.person_crops import person_crop
from cbof.runtime.results import Face, Prediction, Result
from cbof.runtime.scheduling.costs import Clock, quickest_times, rising
from cbof.runtime.scheduling.ladder import Ladder, Variant
from cbof.runtime.scheduling.scheduler import Scheduler

_log = logging.getLogger("cbof")

_LOOK_SECONDS = 0.095  # between looks at one person: the next frame shows little that is new
_MEMORY_SECONDS = 1.5  # in which a look's weight falls to 1/e
_FORGET_SECONDS = 60.0
_MOST_SHARE = 0.3  # of the budget that is kept for classifying, unless one look needs more
_HEADROOM = 1.4  # which the scheduler wants before it climbs to a dearer rung
_STARVED_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Belief:
    """A fading mean of one person's answers, so that no one look can outvote several."""

    prediction: Prediction
    variant: Variant
    time: float
    weight: float = 1.0

    def after(self, earlier: "_Belief") -> "_Belief":
        kept = earlier.weight * math.exp((earlier.time - self.time) / _MEMORY_SECONDS)
        weight, old, new = kept + self.weight, earlier.prediction.scores, self.prediction
        scores = {name: (kept * old[name] + x) / weight for name, x in new.scores.items()}
        label = None if new.label is None else max(scores, key=scores.__getitem__)
        steadied = Prediction(
            label, None if label is None else scores[label], scores, new.resolution
        )
        return _Belief(steadied, self.variant, self.time, weight)


class PersonClassifier:
    """It runs once the frame's people are known, in time that the tracker has set aside."""

    def __init__(
        self, model: PathLike, threads: int, backend: str, smooth: bool, clock: Clock
    ) -> None:
        self._classifier = classifier = Classifier(model, None, threads, backend=backend)
        metadata, self.terms, self._smooth = classifier.model.metadata, classifier.terms, smooth
        self._part, self._view = metadata.part, metadata.preprocessing.view
        self.targets = metadata.class_names if metadata.task == "regression" else ()
        self._ladder = Ladder(metadata.variants(classifier.model.path.name))
        crop = np.full((240, 400, 3), 110, np.uint8)[:, :100]
        steps: dict[object, Callable[[], object]] = {
            x: partial(self._look, crop, x) for x in self._ladder.variants
        }
        self._costs = rising(self._ladder, quickest_times(steps, clock))
        self._scheduler, self._has_warned = Scheduler(clock), False
        self.reset()

    def reset(self) -> None:
        self._beliefs: dict[int, _Belief] = {}
        self._time = self._starved_for = 0.0

    def least_seconds(self) -> float:
        """For one look a frame, at the device's present speed."""
        return _HEADROOM * self._scheduler.budget_for(self._costs[self._ladder.cheapest])

    def seconds_wanted(self, people: int, period: float, budget: float) -> float:
        """The same in every frame with as many people, so that the tracker's rungs stay put."""
        looks = self._looks(people, period)
        best = _HEADROOM * self._scheduler.budget_for(looks * self._costs[self._ladder.best()])
        return max(min(best, _MOST_SHARE * budget), self.least_seconds()) if people else 0.0

    def classify_photo(self, result: Result) -> float:
        """As `classify`, for a picture that stands alone."""
        for index, face in enumerate(result.faces):
            if (crop := self._crop(result.image, face)) is not None:
                prediction = self._look(crop, self._ladder.best(max(crop.shape[:2])))
                result.faces[index] = replace(face, prediction=prediction)
        return self._scheduler.clock()

    def classify(self, result: Result, seconds: float, deadline: float) -> float:
        """Give each face its prediction, `seconds` after the last frame, and return the time."""
        self._time += seconds
        scheduler, now = self._scheduler, self._scheduler.clock()
        scheduler.begin(now, max(deadline - now, 1e-9), seconds)
        due, served = self._due(result), 0
        if deadline < math.inf:  # spread over the frames, though a newcomer need not wait
            new = sum(face.id not in self._beliefs for face, _ in due)
            due = due[: max(self._looks(len(result.faces), seconds), new)]
        for face, crop in due:
            if not self._update(face.id, crop, len(due) - served):
                break
            served += 1
        for index, face in enumerate(result.faces):
            if belief := self._beliefs.get(face.id):
                result.faces[index] = replace(face, prediction=belief.prediction)
        if served:
            oldest = self._time - _FORGET_SECONDS
            self._beliefs = {who: x for who, x in self._beliefs.items() if x.time > oldest}
        self._check_starved(seconds if due and not served else None)
        return scheduler.finish()

    def _looks(self, people: int, period: float) -> int:
        """In each frame."""
        return math.ceil(people * min(period / _LOOK_SECONDS, 1)) if self._smooth else people

    def _due(self, result: Result) -> list[tuple[Face, Image]]:
        """Those who have waited longest come first, and among equals the subject."""

        def waited(face: Face) -> float:
            belief = self._beliefs.get(face.id)
            return self._time - belief.time if belief else math.inf

        faces = [x for x in result.faces if waited(x) >= _LOOK_SECONDS or not self._smooth]
        faces.sort(key=waited, reverse=True)
        return [(x, crop) for x in faces if (crop := self._crop(result.image, x)) is not None]

    def _update(self, who: int, crop: Image, waiting: int) -> bool:
        """False if there is no time."""
        earlier = self._beliefs.get(who)
        rungs = self._ladder.suited_to(max(crop.shape[:2]), earlier.variant if earlier else None)
        costs = [self._costs[variant] for variant in rungs]
        held, for_others = self._costs[earlier.variant] if earlier else math.inf, waiting - 1
        index = self._scheduler.choose(
            costs, held, for_others * costs[0], waiting, networks=["classifier"] * len(costs)
        )
        if index is None:
            return False
        belief = _Belief(self._look(crop, rungs[index]), rungs[index], self._time)
        self._beliefs[who] = belief.after(earlier) if earlier and self._smooth else belief
        self._scheduler.done(costs[index])
        return True

    def _crop(self, image: Image, face: Face) -> Image | None:
        """A model that does not say what it learnt from gets as much of the person as is known."""
        boxes = {"head": face.head_box, "body": face.body_box, None: face.body_box or face.head_box}
        box = boxes[self._part]
        return None if box is None else person_crop(image, box, self._view)

    def _look(self, crop: Image, variant: Variant) -> Prediction:
        return self._classifier.predict(crop, variant.resolution)

    def _check_starved(self, seconds: float | None) -> None:
        self._starved_for = 0.0 if seconds is None else self._starved_for + seconds
        if self._starved_for > _STARVED_SECONDS and not self._has_warned:
            told = (
                "Tracking takes the whole budget, so nobody is classified: that needs %.2f ms more"
            )
            _log.warning(told, self.least_seconds() * 1000)
            self._has_warned = True
