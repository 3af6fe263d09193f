"""The budget, and the choice of resolutions within it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cbof.runtime.errors import CbofError
from cbof.runtime.inference.estimator import MOST_UPSCALING
from cbof.runtime.inference.metadata import Rung
from cbof.runtime.scheduling.costs import Costs

_MILLISECONDS = {"": 1.0, "ms": 1.0, "s": 1000.0, "us": 0.001, "µs": 0.001, "μs": 0.001}
# A decimal comma is fine, but "1,000" could mean either of two things.
_BUDGET = r"\s*(?![1-9]\d*,\d{3}(?!\d))(\d*[.,]?\d+)\s*(\S*)\s*"
_SIZE_SLACK = 1.1  # a face that hovers at that limit keeps its resolution
SEARCH_FLOOR = 0.6  # of its full rate
_CLIMBING_MARGIN = 0.04  # of the time
_FRAMES_BEFORE_CLIMBING = 25


@dataclass(frozen=True)
class Budget:
    """A time, or a share of the frame period."""

    amount: float
    is_share: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.amount < math.inf:
            raise CbofError(f"a budget must be above zero and finite, not {self.amount:g}")
        if self.is_share and self.amount > 1:
            raise CbofError(f"a budget of {self.amount:.0%} is more than the whole frame period")

    @classmethod
    def given(cls, milliseconds: float | None, text: str | None, fps: float) -> "Budget | None":
        """From the arguments that `HeadTracker` and `Classifier` share."""
        if milliseconds is not None and text is not None:
            raise CbofError("give budget or budget_ms, not both")
        if not 0 < fps < math.inf:
            raise CbofError(f"fps must be above zero, not {fps}")
        if text is not None:
            return cls.parse(text)
        return None if milliseconds is None else cls(milliseconds)

    @classmethod
    def parse(cls, text: str) -> "Budget":
        match = re.fullmatch(_BUDGET, text.lower())
        if not match or match[2] not in ("%", *_MILLISECONDS):
            raise CbofError(f"budget {text!r} is neither a time, as in 5ms, nor a share, as in 15%")
        number = float(match[1].replace(",", "."))
        return cls(number / 100, True) if match[2] == "%" else cls(number * _MILLISECONDS[match[2]])

    def milliseconds(self, period: float) -> float:
        return self.amount * period * 1000 if self.is_share else self.amount


class Subject(NamedTuple):
    side: float
    resolution: int  # the one it had in the last frame


class Planner:
    """Gives each face a resolution. Times here are in `Costs`' seconds."""

    def __init__(self, ladder: Sequence[Rung], costs: Costs) -> None:
        self._costs = costs.looks
        worthwhile: list[Rung] = []
        for rung in sorted(ladder, key=lambda rung: (self._costs[rung.resolution], rung.error)):
            if not worthwhile or rung.error < worthwhile[-1].error:
                worthwhile.append(rung)
        self.resolutions = [rung.resolution for rung in worthwhile]  # cheapest first
        self._resting = self._wary = 0

    def fell_behind(self) -> None:
        """A frame could not afford its plan. Once is an interruption; twice, the plan's fault."""
        if self._wary:
            self._resting = _FRAMES_BEFORE_CLIMBING
        self._wary = 4 * _FRAMES_BEFORE_CLIMBING

    def suited_to(self, subject: Subject) -> list[int]:
        """The resolutions worth spending on a face of this size, cheapest first."""
        limit = subject.side * MOST_UPSCALING
        return [
            resolution
            for resolution in self.resolutions
            if resolution <= limit * (_SIZE_SLACK if resolution <= subject.resolution else 1)
        ] or [min(self.resolutions)]

    def choose(
        self, subjects: Sequence[Subject], time: float, search: float, held_back: float = 0.0
    ) -> list[int]:
        """Resolutions for faces in order of importance, given what searching would like to spend.

        When `time` is short the search gives way first, down to its floor, and then the faces,
        down to their cheapest resolution. Time that is `held_back` comes mostly out of that floor,
        since a tile can wait for the next frame and a face cannot.
        """
        options = [self.suited_to(subject) for subject in subjects]
        wanted = sum(self._costs[suited[-1]] for suited in options)
        floor = SEARCH_FLOOR * search
        allowance = time - max(floor, floor / 3 + held_back)
        chosen = [suited[0] for suited in options]
        spent = sum(self._costs[resolution] for resolution in chosen)
        self._resting, self._wary = max(self._resting - 1, 0), max(self._wary - 1, 0)
        # Low rungs buy the most accuracy for their time, so everyone climbs one before anyone two.
        for rung in range(1, len(self.resolutions)):
            for index, (subject, suited) in enumerate(zip(subjects, options, strict=True)):
                if rung >= len(suited) or chosen[index] != suited[rung - 1]:
                    continue
                total = spent + self._costs[suited[rung]] - self._costs[chosen[index]]
                if suited[rung] <= subject.resolution:
                    fits = total <= allowance
                    if not fits:
                        self._resting = _FRAMES_BEFORE_CLIMBING
                else:
                    ample = 2 * (wanted + search) <= time - held_back
                    fits = ample or (
                        total + _CLIMBING_MARGIN * time <= allowance and not self._resting
                    )
                if fits:
                    chosen[index], spent = suited[rung], total
        return chosen
