"""Turns a recording's timestamps into seconds that start at 0 and only rise.

A leap in the stamps is one of four things, and the stamps around it tell which:

- a corrupt stamp, if the next ones come back. The frame gets the time that was expected.
- a restart, if it goes backwards. Time goes on evenly.
- a slow frame rate, if a step nearby is about as long. The frame keeps its time.
- a gap, in which the recorder was stopped. The frame keeps its time, and is marked.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

_LEAST_STEP_S = 1e-3  # stamps closer than this are repeats
_MOST_REORDERED_FRAMES = 3  # a stamp further off than this is a leap, not a swap
_NEIGHBOURS = 3  # how many frames on each side of a leap are asked about it

# A gap is longer than both of these. The first is as long as a track outlasts a missed person,
# and the second keeps a time lapse that loses a frame from having a gap.
_LEAST_GAP_S = 3.0
_LEAST_GAP_FRAMES = 5
_SAME_PACE_RATIO = 3  # steps within this ratio of each other are one slow frame rate
_SLOWEST_PACE_S = 120.0  # no idling camera waits longer for its next frame
_LONGEST_GAP_S = 90 * 86_400.0  # a longer leap is a recorder's clock being set, as from 1970
_FRESH_CLOCK_S = 60.0  # a recorder that has just started stamps its first frame below this


class Timed(NamedTuple, Generic[Item]):
    item: Item
    time_s: float
    gap_s: float  # the length of the gap before it, or 0


class Clock:
    """Times the frames of one pass over a recording.

    `interval_s` is the nominal time between frames. `origin_s` is the stamp of time 0, if that is
    not the first one given. `wrap_s` is the stamp at which the format's counter starts again.
    """

    def __init__(
        self, interval_s: float, origin_s: float | None = None, wrap_s: float | None = None
    ) -> None:
        self.offset_s = None if origin_s is None else -origin_s  # from a stamp to its time
        self.least_gap_s = max(_LEAST_GAP_S, _LEAST_GAP_FRAMES * interval_s)
        self._interval_s = interval_s
        self._leap_s = _MOST_REORDERED_FRAMES * interval_s
        self._wrap_s = wrap_s
        self._recent_s: deque[float] = deque(maxlen=_NEIGHBOURS + 1)

    def timed(self, stamped: Iterable[tuple[Item, float | None]]) -> Iterator[Timed[Item]]:
        """Times for items that each come with a stamp, or None. It reads ahead only at a leap."""
        remaining = iter(stamped)
        waiting: deque[tuple[Item, float | None]] = deque()

        def next_stamps_s() -> list[float]:
            waiting.extend(islice(remaining, _NEIGHBOURS - len(waiting)))
            return [stamp_s for _, stamp_s in waiting if stamp_s is not None]

        while pair := waiting.popleft() if waiting else next(remaining, None):
            item, stamp_s = pair
            time_s, gap_s = self.read(stamp_s, next_stamps_s)
            self._recent_s.append(time_s)
            yield Timed(item, time_s, gap_s)

    def read(
        self, stamp_s: float | None, next_stamps_s: Callable[[], list[float]]
    ) -> tuple[float, float]:
        """The time of the next frame, and the length of the gap before it."""
        expected_s = self._recent_s[-1] + self._interval_s if self._recent_s else 0.0
        if stamp_s is None:
            return expected_s, 0.0
        if self.offset_s is None:
            self.offset_s = expected_s - stamp_s
        time_s = stamp_s + self.offset_s
        if not self._recent_s:
            return time_s, 0.0

        last_s = self._recent_s[-1]
        step_s = time_s - last_s
        if abs(step_s) <= self._leap_s:
            if step_s < _LEAST_STEP_S:  # repeated or swapped, after which the offset is still right
                time_s = last_s + max(_LEAST_STEP_S, self._interval_s / 2)
            return time_s, 0.0

        next_s = [each + self.offset_s for each in next_stamps_s()]
        if self._is_corrupt(time_s, next_s):
            return expected_s, 0.0
        if self._is_restart(stamp_s, step_s):
            self.offset_s = expected_s - stamp_s
            return expected_s, 0.0
        return time_s, time_s - expected_s if self._is_gap(time_s, next_s) else 0.0

    def _is_corrupt(self, time_s: float, next_s: list[float]) -> bool:
        last_s = self._recent_s[-1]
        if time_s < last_s:
            return any(each > last_s for each in next_s)
        if not next_s:  # the last frame, which nothing bears out
            return time_s - last_s > _SLOWEST_PACE_S
        return any(last_s < each < time_s for each in next_s)

    def _is_restart(self, stamp_s: float, step_s: float) -> bool:
        if not 0 < step_s < _LONGEST_GAP_S:
            return True
        if not self._wrap_s or step_s <= self.least_gap_s:
            return False
        # FFmpeg takes any step back for the counter wrapping round, and makes it a step forward.
        counter_s = stamp_s % self._wrap_s
        has_wrapped = counter_s < step_s
        return has_wrapped and (counter_s < _FRESH_CLOCK_S or step_s > self._wrap_s / 2)

    def _is_gap(self, time_s: float, next_s: list[float]) -> bool:
        step_s = time_s - self._recent_s[-1]
        if step_s <= self.least_gap_s:
            return False
        if step_s > _SLOWEST_PACE_S:
            return True
        nearby = [*pairwise(self._recent_s), *pairwise([time_s, *next_s])]
        ratios = [(later_s - earlier_s) / step_s for earlier_s, later_s in nearby]
        return not any(1 / _SAME_PACE_RATIO < ratio < _SAME_PACE_RATIO for ratio in ratios)
