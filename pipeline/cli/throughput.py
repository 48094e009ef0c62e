"""Settings of the whole process that make a recording go faster on Linux. A library must not make them, but a command may."""

import ctypes
import gc
import os
from contextlib import suppress

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def favour_throughput() -> None:
    gc.freeze()  # the imported modules need no collecting
    with suppress(OSError):
        # A thread that wakes then waits for a free core, instead of pushing the busiest one off its own.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(AttributeError):
        # glibc would otherwise hand each frame's memory back to the kernel, and fault it in again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TOP_PAD, 32 << 20)
