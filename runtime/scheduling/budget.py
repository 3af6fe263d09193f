"""The budget, as users give it."""

import math
import re
from dataclasses import dataclass
from numbers import Real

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
