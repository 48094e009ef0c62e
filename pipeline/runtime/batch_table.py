"""batch.csv: a row for each clip."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.core.files import write_atomically
from pipeline.errors import InputError
from pipeline.io.sinks.tables import csv_text

TABLE = "batch.csv"
_COLUMNS = (
    "clip",
    "status",
    "frames",
    "duration_s",
    "people",
    "fps",
    "calibration",
    "crossings",
    "zone_entries",
    "warnings",
    "ade_m",
    "cover90",
    "problem",
)
Row = dict[str, Any]  # by column


def row_of(clip: str, status: str, summary: dict[str, Any]) -> Row:
    """Figures that the summary lacks are empty."""
    scores = summary.get("forecasts") or {}
    figures = summary | scores | {"clip": clip, "status": status}
    if lines := summary.get("lines"):
        figures["crossings"] = sum(line["left_to_right"] + line["right_to_left"] for line in lines)
    if zones := summary.get("zones"):
        figures["zone_entries"] = sum(zone["entries"] for zone in zones)
        figures["warnings"] = sum(zone["warnings"] for zone in zones)
    figures["problem"] = summary.get("problem") or _withheld(summary)
    return {name: figures.get(name) for name in _COLUMNS}


def _withheld(summary: dict[str, Any]) -> str | None:
    """A clip that was done may still have been blind, and its "0 people" then means nothing."""
    notes = []
    for key, words in (("blind_s", "could not see"), ("no_metres_s", "no metres")):
        if spans_s := summary.get(key):
            total_s = sum(end_s - start_s for start_s, end_s, _ in spans_s)
            causes = ", ".join(sorted({cause for _, _, cause in spans_s}))
            notes.append(f"{words} for {total_s:.0f} s ({causes})")
    return "; ".join(notes) or None


def write_table(output: Path, rows: Iterable[Row]) -> None:
    """In order of clip."""
    by_clip = sorted(rows, key=lambda row: row["clip"])
    cells = [[row[name] for name in _COLUMNS] for row in by_clip]
    write_atomically(output / TABLE, csv_text([_COLUMNS, *cells]).encode(errors="replace"))


def refuse_foreign_table(output: Path) -> None:
    """Raises `InputError` if a file of the user's own has the table's name."""
    table = output / TABLE
    if table.exists():
        rows = csv.reader(table.read_text("utf-8", "replace").splitlines())
        if next(rows, None) != list(_COLUMNS):
            raise InputError(
                f"{table} was not written by a batch, so it will not be replaced; "
                "move it, or choose another folder."
            )
