"""The spans in which a recorder was stopped, and a clock that leaves them out."""

from collections.abc import Iterable, Sequence

import numpy as np


class Gaps:
    """Spans of time, each a start and an end in seconds. Recorded time stands still in them."""

    def __init__(self, spans_s: Iterable[Sequence[float]] = ()) -> None:
        self.spans_s = sorted((start_s, end_s) for start_s, end_s in spans_s)
        lengths_s = np.diff(np.reshape(self.spans_s, (-1, 2)))[:, 0]
        skipped_s = np.cumsum(lengths_s)
        # At each start and end, the time that gaps have taken so far.
        self._edges_s = np.r_[0, np.ravel(self.spans_s)]
        self._skipped_s = np.r_[0, np.c_[skipped_s - lengths_s, skipped_s].ravel()]

    def recorded_s(self, time_s: float) -> float:
        """How much was recorded up to a time."""
        return float(self.each_recorded_s(np.asarray(time_s)))

    def each_recorded_s(self, times_s: np.ndarray) -> np.ndarray:
        """`recorded_s` for an array of times."""
        return times_s - np.interp(times_s, self._edges_s, self._skipped_s)

    def time_s(self, recorded_s: float) -> float:
        """The time by which this much was recorded. At a gap, that is its end."""
        time_s = recorded_s
        for start_s, end_s in self.spans_s:
            if time_s < start_s:
                break
            time_s += end_s - start_s
        return time_s

    def on_clock(self, scale: float, origin_s: float) -> "Gaps":
        """The same gaps, with times multiplied by `scale` and then counted from `origin_s`."""
        moved = ([time_s * scale - origin_s for time_s in span] for span in self.spans_s)
        return Gaps((max(0.0, start_s), end_s) for start_s, end_s in moved if end_s > 0)
