"""The report's charts, each as a PNG."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.apps.review.finished import TrackRows
from pipeline.io import charts
from pipeline.io.video.gaps import Gaps

_MOST_TIME_BINS = 240
_LEAST_FRAMES_PER_BIN = 4
_LEAST_FRAME_S = 1e-3  # the durations of 0.1.0 leave out the last frame
_FASTEST_MPS = 3
_SPEED_BINS = 30


def people_over_time(tracks: TrackRows, summary: dict[str, Any], gaps: Gaps) -> bytes:
    """The mean number of people in view, with the spans in which the camera could not see.

    The axis skips the gaps, in which the count is unknown, and marks each with a line.
    """
    people, edges_s = people_per_bin(tracks, summary, gaps)
    figure, axes = _chart()
    axes.stairs(people, edges_s, fill=True, color=charts.BLUE, alpha=0.8)
    blind_s = [span_s[:2] for span_s in summary.get("blind_s", ())]  # 0.1.0 listed none
    for name, hatch, spans_s in (
        ("no signal", None, summary["no_signal_s"]),
        ("could not see", "//", blind_s),
    ):
        for number, span_s in enumerate(spans_s):
            # Drawn over the counts, which mean nothing there.
            axes.axvspan(
                *map(gaps.recorded_s, span_s),
                facecolor=charts.GREY,
                edgecolor="white",
                linewidth=0,
                hatch=hatch,
                label=None if number else name,
            )
    for number, (start_s, _) in enumerate(gaps.spans_s):
        label = None if number else "gap, left out"
        axes.axvline(gaps.recorded_s(start_s), color="black", linewidth=0.8, ls="--", label=label)
    if gaps.spans_s:
        axes.xaxis.set_major_formatter(lambda recorded_s, _: f"{gaps.time_s(recorded_s):.0f}")
    if summary["no_signal_s"] or blind_s or gaps.spans_s:
        axes.legend()
    axes.set(xlabel="time, s", ylabel="people in view", xlim=(0, edges_s[-1]))
    return charts.png(figure)


def people_per_bin(
    tracks: TrackRows, summary: dict[str, Any], gaps: Gaps
) -> tuple[np.ndarray, np.ndarray]:
    """The mean number of people [B], between edges [B + 1] in recorded seconds."""
    known_frames, first_rows, people = np.unique(
        tracks.frames, return_index=True, return_counts=True
    )
    known_s = gaps.each_recorded_s(tracks.time_s[first_rows])
    frames = max(summary["frames"], known_frames[-1])
    end_s = max(gaps.recorded_s(summary["duration_s"]), known_s[-1] + _LEAST_FRAME_S)
    bins = max(1, min(_MOST_TIME_BINS, frames // _LEAST_FRAMES_PER_BIN))
    edges_s = np.linspace(0, end_s, bins + 1)

    # A frame with nobody has no rows, so count by how frame numbers advance with time.
    frame_at_edge = np.interp(edges_s, np.r_[0, known_s, end_s], np.r_[1, known_frames, frames + 1])
    first_frames = np.ceil(frame_at_edge)
    frames_per_bin = np.diff(first_frames)
    rows_per_bin, _ = np.histogram(known_frames, first_frames - 0.5, weights=people)
    means = rows_per_bin / np.maximum(frames_per_bin, 1)
    # At a slow frame rate a bin may hold no frame. It then shows the last one before it.
    latest_filled = np.maximum.accumulate(np.where(frames_per_bin, np.arange(bins), 0))
    return means[latest_filled], edges_s


def speeds(speeds_mps: np.ndarray) -> bytes:
    """The share of time spent at each speed."""
    edges_mps = np.linspace(0, _FASTEST_MPS, _SPEED_BINS + 1)
    counts, _ = np.histogram(np.minimum(speeds_mps, _FASTEST_MPS), edges_mps)
    figure, axes = _chart()
    axes.stairs(100 * counts / counts.sum(), edges_mps, fill=True, color=charts.BLUE, alpha=0.8)
    axes.set(
        xlabel="speed, m/s (the last bar holds all that are faster)",
        ylabel="share of time, %",
        xlim=(0, _FASTEST_MPS),
    )
    return charts.png(figure)


def errors(scores: dict[str, Any]) -> bytes:
    """The forecasts' mean error by lead time, beside constant velocity's."""
    figure, axes = _chart()
    for key, colour, label in (
        ("error_m", charts.BLUE, "forecast"),
        ("constant_velocity_error_m", charts.GREY, "constant velocity"),
    ):
        axes.plot(scores["lead_s"], scores[key], "o-", color=colour, markersize=3, label=label)
    axes.set(xlabel="lead time, s", ylabel="mean error, m", ylim=0)
    axes.legend(frameon=False)
    return charts.png(figure)


def reliability(scores: dict[str, Any]) -> bytes:
    """How often the regions held the outcome, against the probability that they claimed."""
    figure, axes = _chart()
    charts.reliability(
        axes, scores["coverage_levels"], scores["coverage"], scores["coverage_lead_s"]
    )
    return charts.png(figure)


def _chart() -> tuple[Figure, Axes]:
    figure, (axes,) = charts.figure(1, 1, height_in=3, aspect=1.7)
    return figure, axes
