"""The spans of a run in which results were withheld, and why."""

from typing import Any

from pipeline.core.types import Result

_MOST_SPANS = 1000  # of each kind; a faulty camera must not make the summary grow without end


class Spans:
    """`listed` has a start, an end and a cause for each."""

    def __init__(self) -> None:
        self.listed: list[list[Any]] = []
        self._is_open = False

    def note(self, cause: str | None, since_s: float, time_s: float, end_s: float) -> None:
        """For each frame, which lasts from `time_s` to `end_s`. A new span starts at `since_s`."""
        if self._is_open:
            self.listed[-1][1] = round(time_s, 3)
        goes_on = self._is_open and self.listed[-1][2] == cause
        self._is_open = cause is not None
        if cause and not goes_on:
            earliest_s = self.listed[-1][1] if self.listed else 0
            self.listed.append([round(max(since_s, earliest_s), 3), None, cause])
            if len(self.listed) > _MOST_SPANS:
                self._join_closest()
        if cause:
            self.listed[-1][1] = round(end_s, 3)

    def close(self) -> None:
        """At a gap in the recording, of which nothing is known."""
        self._is_open = False

    def _join_closest(self) -> None:
        listed = self.listed
        index = min(range(len(listed) - 2), key=lambda at: listed[at + 1][0] - listed[at][1])
        listed[index][1] = listed.pop(index + 1)[1]


class Withheld:
    """Follows a run's results."""

    def __init__(self) -> None:
        self._blind = Spans()
        self._no_metres = Spans()
        self._camera_moved = False
        self._misfit: str | None = None

    def count(self, result: Result, frame_s: float) -> None:
        """`frame_s` is how long the frame lasts."""
        sight = result.sight
        time_s = result.frame.time_s
        if result.frame.after_gap:
            self._blind.close()
            self._no_metres.close()
        blind = sight.blind if result.frame.signal else None
        since_s = (
            sight.blind_since_s if blind == "frozen" and not result.frame.after_gap else time_s
        )
        self._blind.note(blind, since_s, time_s, time_s + frame_s)
        cause = "camera moved" if sight.camera_moves else sight.misfit and "calibration"
        self._no_metres.note(cause, time_s, time_s, time_s + frame_s)
        self._camera_moved |= sight.camera_moves
        self._misfit = sight.misfit or self._misfit

    def summary(self) -> dict[str, Any]:
        """Its keys of `summary.json`."""
        return {
            "blind_s": self._blind.listed,
            "no_metres_s": self._no_metres.listed,
            "camera_moved": self._camera_moved,
            "calibration_problem": self._misfit,
        }
