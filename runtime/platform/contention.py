"""Whether other work is competing for our cores."""

import os
import time
from pathlib import Path

_IDLE = slice(4, 6)  # of a core's line: idle, and waiting for a disk


def seconds_free() -> float:
    """In all, that this thread ran or a core open to it was idle. Where the system does not say,
    it runs with the clock, as if there were never a rival."""
    try:
        lines, ours = Path("/proc/stat").read_bytes().split(b"\nintr")[0], os.sched_getaffinity(0)
    except (OSError, AttributeError):
        return time.perf_counter()
    cores = (line.split() for line in lines.splitlines()[1:] if line.startswith(b"cpu"))
    ticks = sum(int(count) for core in cores if int(core[0][3:]) in ours for count in core[_IDLE])
    return ticks / os.sysconf("SC_CLK_TCK") + time.thread_time()
