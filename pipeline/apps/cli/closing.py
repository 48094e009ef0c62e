"""What the terminal shows during and after a command."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress

if TYPE_CHECKING:
    from pipeline.io.sinks.folder import RunFolder

# Where the metres came from, by the kind of ground plane.
_METRES = {
    "measured": "from the calibration",
    "estimated": "estimated from the people in view; `stridecast calibrate` gives true ones",
    "image": "none: no floor is in view, so forecasts are in the image plane and not to scale",
    None: "none: there is no calibration, and too little to estimate one from",
}
_NO_METRES = {
    "camera moved": "the camera was off its view, or moving",
    "calibration": "the people in view do not fit the calibration",
}
_ERRORS = (
    "off by {ade_m:.2f} m on average and {fde_m:.2f} m at 4.8 s; constant velocity by "
    "{constant_velocity_ade_m:.2f} m and {constant_velocity_fde_m:.2f} m"
)
_COVERAGE = "the 50% regions held {cover50:.0%} of the outcomes, and the 90% regions {cover90:.0%}"
_ZONE = "{name}: {entries} entries, {warnings} warnings, {mean_dwell_s} s mean stay"
_LINE = "{name}: {left_to_right} left to right, {right_to_left} right to left"
_MOST_FILES_LISTED = 12  # a long live run has many video files


def progress_bar() -> Progress:
    """On stderr, and only if that is a terminal."""
    console = Console(stderr=True)
    return Progress(
        console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    )


def print_summary(summary: dict[str, Any], folder: "RunFolder | None") -> None:
    """The main figures of a run's summary, and its files."""
    for label, text in _summary_lines(summary, folder):
        print(f"{label:<11}{text}")


def _summary_lines(
    summary: dict[str, Any], folder: "RunFolder | None"
) -> Iterator[tuple[str, str]]:
    from pipeline.core.types import BLINDNESS_TEXTS  # here, since it loads NumPy

    dropped = f", {summary['dropped_frames']} dropped" if summary["dropped_frames"] else ""
    yield "Frames", f"{summary['frames']} at {summary['fps']:.0f} a second{dropped}"
    yield "People", str(summary["people"])
    if summary["ground"] or not summary["no_metres_s"]:
        yield "Metres", _METRES[summary["ground"]]
    for cause, text in _by_cause(summary["no_metres_s"]):
        yield "No metres", f"{text}: {_NO_METRES[cause]}"
    for cause, text in _by_cause(summary["blind_s"]):
        yield "Blind", f"{text}: {BLINDNESS_TEXTS[cause]}"
    if scores := summary["forecasts"]:
        yield "Forecasts", _ERRORS.format(**scores)
        yield "Regions", _COVERAGE.format(**scores)
    for zone in summary["zones"]:
        yield "Zone", _ZONE.format(**zone) + _unseen(zone)
    for line in summary["lines"]:
        yield "Line", _LINE.format(**line) + _unseen(line)
    if spans_s := summary["no_signal_s"]:
        yield "No signal", _total(spans_s)
    if spans_s := summary["gaps_s"]:
        yield "Gaps", f"{_total(spans_s)}, not recorded"
    if not summary["complete"]:
        problem = summary.get("problem") or "stopped before the end; everything so far is kept."
        yield "Incomplete", problem
    if folder:
        names = sorted(folder.files)[:_MOST_FILES_LISTED]
        yield "Files", f"{folder.location}: {', '.join(names)}"
        if folder.location != folder.path:
            yield "Kept", f"the earlier run, in {folder.path}"


def _unseen(place: dict[str, Any]) -> str:
    return f" (not seen for {place['unseen_s']:g} s)" if place["unseen_s"] else ""


def _by_cause(spans_s: list[list[Any]]) -> Iterator[tuple[Any, str]]:
    for cause in dict.fromkeys(cause for _, _, cause in spans_s):
        own = [span for span in spans_s if span[2] == cause]
        yield cause, f"{_total(own)}, from {own[0][0]:.1f} s"


def _total(spans_s: list[list[Any]]) -> str:
    total_s = sum(end_s - start_s for start_s, end_s, *_ in spans_s)
    return f"{total_s:.0f} s in {len(spans_s)} {'span' if len(spans_s) == 1 else 'spans'}"


def print_batch(rows: list[dict[str, Any]], not_reached: int, table: Path) -> None:
    """A line for each clip, and how many ended in each way."""
    columns = ("clip", "status", "frames", "people", "fps")
    by_clip = sorted(rows, key=lambda row: row["clip"])
    print_table(columns, ([row[name] for name in columns] for row in by_clip))
    counts = Counter(row["status"] for row in rows)
    counts += Counter({"not reached": not_reached})  # which leaves out a count of 0
    outcomes = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"{outcomes}. The table is {table}.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, which reads well in a terminal too. Only the first column is aligned left."""
    body = [[_cell_text(value) for value in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    for row in (header, rule, *body):
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[0] = row[0].ljust(widths[0])
        print(f"| {' | '.join(cells)} |")


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)
