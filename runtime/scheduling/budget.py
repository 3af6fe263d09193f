"""The budget, as users give it."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import NoReturn

from cbof.runtime.errors import CbofError

_MILLISECONDS = {"": 1.0, "ms": 1.0, "s": 1000.0, "us": 0.001, "µs": 0.001, "μs": 0.001}
# A decimal comma is fine, but "1,000" could mean either of two things.
_BUDGET = r"\s*(?![1-9]\d*,\d{3}(?!\d))(\d*[.,]?\d+)\s*(\S*)\s*"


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
    def given(
        cls, milliseconds: float | str | None, text: float | str | None, fps: float
    ) -> "Budget | None":
        """From the arguments that `HeadTracker` and `Classifier` share."""
        if milliseconds is not None and text is not None:
            raise CbofError("give budget or budget_ms, not both")
        if not 0 < fps < math.inf:
            raise CbofError(f"fps must be above zero, not {fps}")
        amount = text if milliseconds is None else milliseconds
        if amount is None or isinstance(amount, Real):
            return None if amount is None else cls(float(amount))
        return cls.parse(str(amount))

    @classmethod
    def parse(cls, text: str) -> "Budget":
        match = re.fullmatch(_BUDGET, text.lower())
        if not match or match[2] not in ("%", *_MILLISECONDS):
            raise CbofError(f"budget {text!r} is neither a time, as in 5ms, nor a share, as in 15%")
        number = float(match[1].replace(",", "."))
        return cls(number / 100, True) if match[2] == "%" else cls(number * _MILLISECONDS[match[2]])

    def milliseconds(self, period: float) -> float:
        return self.amount * period * 1000 if self.is_share else self.amount


class Budgeted:
    """What `HeadTracker` and `Classifier` share."""

    def __init__(self, milliseconds: float | str | None, text: str | None, fps: float) -> None:
        self._budget, self._period = Budget.given(milliseconds, text, fps), 1 / fps

    def __reduce__(self) -> NoReturn:
        raise CbofError(
            f"a {type(self).__name__} holds its device's timings: make one in each process"
        )

    @property
    def budget_ms(self) -> float | None:
        """May be set between frames. None is no limit."""
        return self._budget.milliseconds(self._period) if self._budget else None

    @budget_ms.setter
    def budget_ms(self, milliseconds: float | None) -> None:
        self._budget = Budget.given(milliseconds, None, 1 / self._period)
        self._prepare()

    def _prepare(self) -> None:
        """Time whatever a budget needs timed, so that no frame waits for it."""
