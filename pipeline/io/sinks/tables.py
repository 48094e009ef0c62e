"""The run's tables. Only whole rows reach the disk, at least once a second."""

import csv
import io
import math
import time
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from pipeline.core.files import writing
from pipeline.core.types import LEAD_S, Event, Forecasts, Frame, Place, Result, Tracks
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder

TRACK_COLUMNS = "frame,time_s,id,left_px,top_px,width_px,height_px,score,x_m,y_m,vx_mps,vy_mps"
_HEADERS = {
    "tracks.csv": TRACK_COLUMNS + "\n",
    "forecasts.csv": "time_s,id,lead_s,x_m,y_m,var_x_m2,cov_xy_m2,var_y_m2\n",
    "events.csv": "time_s,event,name,id,direction,probability,expected_s,dwell_s\n",
    "zones.csv": "time_s,name,people,density_per_m2\n",
    "mixtures.jsonl": "",
}
_event_row = attrgetter(
    "time_s", "kind", "name", "id", "direction", "probability", "expected_s", "dwell_s"
)
_FLUSH_S = 1.0  # the most that a killed run loses


class TableSink(Sink):
    """Writes `forecasts.csv` and, as asked or needed, the tracks, mixtures, events and zones."""

    stage = "tables"

    def __init__(self, folder: RunFolder, mixtures: bool = False, tracks: bool = True) -> None:
        self._folder = folder
        self._mixtures = mixtures
        self._tracks = tracks
        self._waiting: dict[str, list[str]] = {}
        self._held: list[tuple[float, Place]] = []  # counts, until it is known that they were live
        # These files are there, with their headers, even if nobody is ever seen.
        if tracks:
            self._add("tracks.csv", "")
        self._add("forecasts.csv", "")
        self.flush()

    def write(self, result: Result, image: np.ndarray) -> None:
        if time.monotonic() - self._flushed_s > _FLUSH_S:
            self.flush()
        if self._tracks and len(result.tracks):
            self._add("tracks.csv", _track_rows(result.frame, result.tracks))
        if result.is_tick:
            self._add_tick(result)
        if self._held and not result.sight.may_be_frozen:
            self._release_counts(result.sight.blind_since_s if result.sight.blind else math.inf)

    def add_events(self, events: Sequence[Event]) -> None:
        """Those that belong to no frame, as at the end of a recording."""
        if events:
            self._add("events.csv", csv_text(map(_event_row, events)))

    def close(self) -> None:
        if self._held:
            self._release_counts(math.inf)
        self.flush()

    def _add_tick(self, result: Result) -> None:
        time_s = result.frame.time_s
        self._add("forecasts.csv", _forecast_rows(time_s, result.forecasts))
        if self._mixtures:
            record = {"time_s": time_s, **mixture_fields(result.forecasts)}
            self._add("mixtures.jsonl", to_json(record).decode() + "\n")
        if result.places:
            self._add("events.csv", csv_text(map(_event_row, result.events)))
        self._held += [(time_s, place) for place in result.places if place.is_zone]

    def _release_counts(self, blind_since_s: float) -> None:
        rows = []
        for time_s, zone in self._held:
            was_seen = time_s < blind_since_s
            figures = (zone.people, zone.density_per_m2) if was_seen else (None, None)
            rows.append((time_s, zone.name, *figures))
        self._add("zones.csv", csv_text(rows))
        self._held = []

    def _add(self, name: str, rows: str) -> None:
        self._waiting.setdefault(name, []).append(rows)

    def flush(self) -> None:
        """Write out the rows so far, but for counts that may turn out to be of a frozen picture."""
        waiting = self._waiting
        self._waiting = {}
        self._flushed_s = time.monotonic()
        for name, rows in waiting.items():
            _append_whole(self._folder.claim(name), _HEADERS[name], "".join(rows))


def mixture_fields(forecasts: Forecasts) -> dict[str, Any]:
    """Everyone's whole mixture as lists for JSON, with positions to the millimetre."""
    return {
        "ids": forecasts.ids.tolist(),
        "lead_s": LEAD_S.round(1).tolist(),
        "path_m": forecasts.path_m.round(3).tolist(),
        "weights": forecasts.weights.round(5).tolist(),
        "mean_m": forecasts.mean_m.round(3).tolist(),
        "cov_m2": forecasts.cov_m2.round(7).tolist(),
    }


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
            return f"'{value}"
        return round(value, 4) if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(cell, row) for row in rows])
    return text.getvalue()


def _track_rows(frame: Frame, tracks: Tracks) -> str:
    corner_px = tracks.xyxy_px[:, :2]
    size_px = tracks.xyxy_px[:, 2:] - corner_px
    columns = [tracks.ids, corner_px, size_px, tracks.scores, tracks.xy_m, tracks.velocity_mps]
    row = f"{frame.number},{frame.time_s:.4f},%d,%.2f,%.2f,%.2f,%.2f,%.3f,%.3f,%.3f,%.3f,%.3f\n"
    return _fill(row * len(tracks), np.column_stack(columns)).replace("nan", "")


def _forecast_rows(time_s: float, forecasts: Forecasts) -> str:
    xx_xy_yy_m2 = forecasts.spread_m2().reshape(-1, len(LEAD_S), 4)[..., [0, 1, 3]]
    values = np.concatenate([forecasts.path_m, xx_xy_yy_m2], 2)
    rows = [f"{time_s:.4f},<id>,{lead_s:.1f},%.3f,%.3f,%.5f,%.5f,%.5f\n" for lead_s in LEAD_S]
    one_person = "".join(rows)
    everyone = "".join(one_person.replace("<id>", str(each)) for each in forecasts.ids.tolist())
    return _fill(everyone, values)


def _fill(template: str, values: np.ndarray) -> str:
    """Format many rows in one operation, which is quicker than a loop over them."""
    return template % tuple(values.ravel().tolist())


def _append_whole(path: Path, header: str, rows: str) -> None:
    """Append all of the rows or, if the disk fills, none. An empty file gets the header first."""
    with writing(path), path.open("ab", buffering=0) as file:
        length = file.tell()
        text = rows if length else header + rows
        unwritten = memoryview(text.encode())
        try:
            while unwritten:
                written = file.write(unwritten)
                unwritten = unwritten[written:]
        except OSError:
            file.truncate(length)
            raise
