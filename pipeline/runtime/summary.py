"""What goes into summary.json."""

import time
from collections import deque
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from pipeline.chain import Pipeline
from pipeline.core.settings import Settings
from pipeline.core.types import Frame, Result
from pipeline.runtime.spans import Withheld

Progress = tuple[dict[str, Any], dict[str, float]]  # keys of the summary, and stages' seconds
_DELAYS_KEPT = 10_000  # several minutes of frames
_WARM_UP_FRAMES = 10  # left out of the frame rate, as the peer's are in the benchmarks


class Tally:
    """Counts a run's frames and people, its speed and gaps, and a live source's silences and delay.

    `fps` is the source's nominal rate.
    """

    def __init__(self, fps: float) -> None:
        self.frames = 0
        self.latest: Frame | None = None
        self._frame_s = 1 / fps  # how long the latest frame lasts: as long as the one before it
        self._ids: set[int] = set()  # the tracker's own count runs ahead of what is written
        self._timed_from = 0, time.perf_counter()  # a count of frames, and when it was reached
        self._gaps_s: list[list[float]] = []
        self._silences_s: list[list[float]] = []
        self._withheld = Withheld()
        self._delays_s: deque[float] = deque(maxlen=_DELAYS_KEPT)

    def count(self, result: Result) -> None:
        """Call once for each frame, when it has been drawn."""
        frame = result.frame
        latest = self.latest
        if self.frames + 1 == _WARM_UP_FRAMES:
            self._timed_from = self.frames + 1, time.perf_counter()
        self.frames += 1
        self._ids.update(result.tracks.ids.tolist())
        if frame.after_gap:
            self._gaps_s.append([self._duration_s(), round(frame.time_s, 3)])
        elif latest and frame.number == latest.number + 1:
            self._frame_s = frame.time_s - latest.time_s
        self._withheld.count(result, self._frame_s)
        had_signal = latest.signal if latest else True
        if had_signal and not frame.signal:
            self._silences_s.append([round(latest.time_s, 3) if latest else 0.0, 0])
        if not (had_signal and frame.signal):
            self._silences_s[-1][1] = round(frame.time_s, 3)
        if frame.captured_at_s and frame.signal:
            self._delays_s.append(time.time() - frame.captured_at_s)
        self.latest = frame

    def summary(
        self, complete: bool, settings: Settings, stage_s: dict[str, float], source: str
    ) -> dict[str, Any]:
        """The keys that every kind of run has. `stage_s` is the total time in each stage."""
        untimed_frames, started_s = self._timed_from
        frames = max(1, self.frames)
        return {
            "stridecast": _release(),
            "complete": complete,
            "source": source,
            "frames": self.frames,
            "dropped_frames": 0,
            "duration_s": self._duration_s(),
            "gaps_s": self._gaps_s,
            "people": len(self._ids),
            "fps": round((self.frames - untimed_frames) / (time.perf_counter() - started_s), 1),
            "stage_ms": {name: round(1000 * each / frames, 3) for name, each in stage_s.items()},
            "no_signal_s": self._silences_s,
            **self._withheld.summary(),
            "delay_ms": self._delay_ms(),
            "settings": settings.with_absolute_paths().model_dump(mode="json", exclude_none=True),
        }

    def _duration_s(self) -> float:
        return round(self.latest.time_s + self._frame_s, 3) if self.latest else 0.0

    def _delay_ms(self) -> dict[str, float] | None:
        if not self._delays_s:
            return None
        median_ms, p99_ms = 1000 * np.quantile(self._delays_s, [0.5, 0.99])
        return {"median": round(median_ms, 1), "p99": round(p99_ms, 1)}


@cache
def _release() -> str:
    return version("stridecast")


def progress_of(pipeline: Pipeline) -> Progress:
    """What the stages have found so far, and how long they have taken."""
    ground = pipeline.ground
    findings = {
        "calibration": "measured" if ground and ground.kind == "measured" else "estimated",
        "ground": ground.kind if ground else None,
    }
    return findings | forecast_findings(pipeline), pipeline.stopwatch.seconds()


def forecast_findings(pipeline: Pipeline) -> dict[str, Any]:
    """The keys that come from the forecaster and the zones."""
    return {"forecasts": pipeline.forecaster.scores(), **pipeline.zones.totals()}
