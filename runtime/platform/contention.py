"""Whether other work is competing for our core."""

import os
import threading
from io import FileIO

_threads = threading.local()


def seconds_kept_waiting() -> float:
    """In all, while this thread was ready to run. Always zero where the kernel does not say."""
    if not hasattr(_threads, "counts"):
        try:
            _threads.counts = FileIO("/proc/thread-self/schedstat")
        except OSError:
            _threads.counts = None
    if _threads.counts is None:
        return 0.0
    try:
        return int(os.pread(_threads.counts.fileno(), 64, 0).split()[1]) * 1e-9
    except OSError:  # forked, from a process that has since ended
        del _threads.counts
        return 0.0
