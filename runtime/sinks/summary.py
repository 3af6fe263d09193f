"""The account of a run, in memory that does not grow with it."""

import math
from collections import Counter

from cbof.runtime.results import Result

_BIN_RATIO = 1.005


class Summary:
    def __init__(self) -> None:
        self.frames = self.dropped = self.late = 0
        self.looks: Counter[tuple[str, int]] = Counter()  # heads or frames, by model and resolution
        self._subjects = "heads"
        self._latencies: Counter[int] = Counter()

    def write(self, result: Result) -> None:
        self.frames += 1
        self.dropped += result.dropped or 0
        self.late += result.late
        self.looks.update((f"in {face.model} ", face.resolution) for face in result.faces)
        if result.prediction:
            self.looks["", result.prediction.resolution] += 1
            self._subjects = "frames"
        self._latencies[round(math.log(max(result.latency_ms, 1e-3), _BIN_RATIO))] += 1

    def close(self) -> None:
        pass

    def latency_ms(self, quantile: float) -> float:
        """Within a quarter of a percent."""
        count = 0
        for level in sorted(self._latencies):
            count += self._latencies[level]
            if count >= quantile * self.frames:
                return _BIN_RATIO**level
        return math.nan

    def __str__(self) -> str:
        total = self.looks.total()
        shares = ", ".join(
            f"{count / total:.0%} {model}at {side} px"
            for (model, side), count in sorted(self.looks.items())
        )
        return (
            f"{self.frames} frames, {self.dropped} dropped, {self.late} late; latency p50 "
            f"{self.latency_ms(0.5):.2f} ms, p99 {self.latency_ms(0.99):.2f} ms; "
            + (f"{self._subjects} spent {shares}" if total else "no heads")
        )
