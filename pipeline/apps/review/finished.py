"""Reads a run's folder back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.core.columns import Columns
from pipeline.core.documents import validated
from pipeline.core.settings import Settings
from pipeline.errors import InputError
from pipeline.geometry.plane import GroundPlane
from pipeline.io.calibration import load_calibration
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.sinks.listing import read_summary
from pipeline.io.sinks.reading import whole_rows
from pipeline.io.sinks.tables import TRACK_COLUMNS
from pipeline.io.tables import Table


@dataclass(frozen=True)
class TrackRows(Columns):
    """The N rows of tracks.csv, in order of frame and then of id. An empty cell is NaN."""

    frames: np.ndarray
    time_s: np.ndarray
    ids: np.ndarray
    xywh_px: np.ndarray  # [N, 4]: left, top, width, height
    scores: np.ndarray
    xy_m: np.ndarray  # [N, 2]
    velocity_mps: np.ndarray  # [N, 2]


class FinishedRun:
    """A run's folder. The tables and the calibration are read when first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary = read_summary(path)
        self.folder = RunFolder.reopen(path, self.summary)
        if "settings" not in self.summary:
            raise InputError(
                f"{path} does not hold tracks or forecasts; "
                "give a folder from run, track or forecast."
            )
        self.settings = validated(Settings, self.summary["settings"], path / "summary.json")

    @cached_property
    def tracks(self) -> TrackRows:
        """Every row of tracks.csv."""
        with whole_rows(self.path / "tracks.csv", bool(self.summary.get("complete"))) as file:
            rows = _read_tracks(file)
        tracks = TrackRows(
            frames=rows[:, 0].astype(int),
            time_s=rows[:, 1],
            ids=rows[:, 2].astype(np.int64),
            xywh_px=rows[:, 3:7],
            scores=rows[:, 7],
            xy_m=rows[:, 8:10],
            velocity_mps=rows[:, 10:],
        )
        return tracks.take(np.lexsort((tracks.ids, tracks.frames)))

    @cached_property
    def placed(self) -> TrackRows:
        """The rows that have metres."""
        return self.tracks.take(np.isfinite(self.tracks.xy_m).all(1))

    @cached_property
    def ground(self) -> GroundPlane | None:
        """The plane that the run used, measured or estimated."""
        file = self.path / "calibration.toml"
        return load_calibration(file) if file.exists() else None


def _read_tracks(file: Path) -> np.ndarray:
    names = TRACK_COLUMNS.split(",")
    table = Table(file, names)
    columns = [column for column in map(table.find, names) if column is not None]
    if len(columns) < len(names):
        raise InputError(f"{table.path} lacks a column; it needs {TRACK_COLUMNS}.")
    return table.read(columns, may_be_empty=columns[names.index("score") :])
