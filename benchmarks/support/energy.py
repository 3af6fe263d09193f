"""Energy, from a Jetson's power rails."""

import time
from collections.abc import Callable

import numpy as np

from cbof.runtime.platform import jetson

_POWER_SECONDS, _POWER_INTERVAL = 2.0, 0.1  # the sensor averages over tens of milliseconds


def millijoules(
    call: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> float | None:
    """Mean power while calling without pause, times a call's length. None without power rails."""
    if not (rails := jetson.power_rails()):
        return None
    readings, busy, calls = [], 0.0, 0
    while busy < _POWER_SECONDS:
        start = clock()
        while (elapsed := clock() - start) < _POWER_INTERVAL:
            call()
            calls += 1
        busy += elapsed
        readings.append(jetson.watts(rails))
    return float(np.mean(readings)) * busy / calls * 1000
