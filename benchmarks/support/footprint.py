"""Start-up time and peak memory, which only a fresh process shows."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from cbof.benchmarks.support.contestants import Contestant, Entry, open_contestants


def footprint(contestant: Contestant) -> tuple[float, float]:
    """Seconds from launch to the first answer, and the most megabytes resident until then."""
    command = [
        sys.executable,
        "-m",
        __name__,
        json.dumps([contestant.entry, contestant.resolution]),
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        kilobytes = int(process.stdout.readline())
        return time.perf_counter() - start, kilobytes * 1024 / 1e6


def process_kilobytes(field: str) -> int:
    """VmRSS is what is resident now, and VmHWM the most so far."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


if __name__ == "__main__":
    entry, side = json.loads(sys.argv[1])
    chosen = next(x for x in open_contestants(Entry(*entry), [side]) if x.resolution == side)
    chosen.whole(np.full((720, 1280, 3), 110, np.uint8), (500, 200, 700, 400))
    print(process_kilobytes("VmHWM"), flush=True)
