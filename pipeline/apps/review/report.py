"""report.html: one file, with its pictures inside it."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pipeline.apps.review import report_charts
from pipeline.apps.review.finished import FinishedRun
from pipeline.apps.review.report_scene import scene_pictures
from pipeline.errors import InputError
from pipeline.io.video.gaps import Gaps

_TEMPLATE = Path(__file__).with_name("report.html.jinja")
_SLOWEST_WALK_MPS = 0.3  # anyone slower is standing, and is left out of the walking speed


def report_html(run: FinishedRun) -> str:
    """The report of a run from `run`, `track` or `forecast`."""
    summary = _up_to_date(run)
    if not summary["complete"] and not summary["frames"]:
        raise InputError(
            f"{run.path} holds no frame yet, so there is nothing to report; "
            "wait for its run, or run it again."
        )
    gaps = Gaps(summary.get("gaps_s", ()))  # 0.1.0 listed none
    blind_s = summary.get("blind_s", ())
    pictures: dict[str, bytes] = {}
    most_at_once = None
    speeds_mps = np.empty(0)

    if "tracks.csv" in summary["files"] and len(run.tracks):
        pictures |= scene_pictures(run)
        pictures["people"] = report_charts.people_over_time(run.tracks, summary, gaps)
        _, people_per_frame = np.unique(run.tracks.frames, return_counts=True)
        most_at_once = int(people_per_frame.max())
        if summary["ground"] != "image":
            speeds_mps = np.hypot(*run.placed.velocity_mps.T)
    if len(speeds_mps):
        pictures["speeds"] = report_charts.speeds(speeds_mps)
    if summary["forecasts"]:
        pictures["errors"] = report_charts.errors(summary["forecasts"])
        pictures["reliability"] = report_charts.reliability(summary["forecasts"])

    walking_mps = speeds_mps[speeds_mps > _SLOWEST_WALK_MPS]
    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), autoescape=True)
    return template.render(
        summary=summary,
        gaps_s=gaps.spans_s,
        blind_total_s=sum(end_s - start_s for start_s, end_s, _ in blind_s),
        withheld=sorted([*blind_s, *summary.get("no_metres_s", ())]),
        recorded_s=gaps.recorded_s(summary["duration_s"]),
        totals_until_s=run.summary["duration_s"],
        name=Path(summary["source"]).name,
        pictures={name: base64.b64encode(data).decode() for name, data in pictures.items()},
        most_at_once=most_at_once,
        walking_mps=float(np.median(walking_mps)) if len(walking_mps) else None,
    )


def _up_to_date(run: FinishedRun) -> dict[str, Any]:
    """The summary, with its counts brought up to the tracks, which are written just before it."""
    summary = run.summary
    if summary["complete"] or "tracks.csv" not in summary["files"] or not len(run.tracks):
        return summary
    tracks = run.tracks
    if tracks.frames[-1] <= summary["frames"]:
        return summary
    last_frame_s = 1 / summary["source_fps"]
    return summary | {
        "frames": int(tracks.frames[-1]),
        "duration_s": max(summary["duration_s"], tracks.time_s[-1] + last_frame_s),
        "people": len(np.unique(tracks.ids)),
        "ground": run.ground.kind if run.ground else summary["ground"],
    }
