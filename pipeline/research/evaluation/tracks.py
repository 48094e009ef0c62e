"""Tracks against ground truth, by the MOTChallenge rules."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from pipeline.core.columns import runs_of
from pipeline.errors import InputError
from pipeline.geometry import boxes
from pipeline.io.sinks.listing import read_summary
from pipeline.io.sinks.reading import whole_rows
from pipeline.io.sinks.tables import TRACK_COLUMNS
from pipeline.io.tables import Table

# MOTChallenge's rules: the overlap that makes a match, and the class that is scored.
_MATCH_OVERLAP = 0.5
_PEDESTRIAN_CLASS = 1
# Static people, people on vehicles, reflections and so on: covering one is neither right nor wrong.
_DISTRACTOR_CLASSES = (2, 6, 7, 8, 12)

# Both kinds of file start with these columns.
_FRAME = 0
_ID = 1
_LEFT_TOP = slice(2, 4)
_WIDTH_HEIGHT = slice(4, 6)
_BOX_COLUMNS = 6
# Ground truth goes on with a flag; then the class in MOT16 and later, or x and y in MOT15.
_FLAG = 6
_CLASS = 7
_TRUE_XY = slice(7, 9)
_TRUTH_COLUMNS = 9
_UNKNOWN = -1
# Tracks go on with x and y.
_TRACK_XY = slice(6, 8)
_TRACK_NAMES = ("frame", "id", "left_px", "top_px", "width_px", "height_px", "x_m", "y_m")


class _ScoredFrame(NamedTuple):
    truth_ids: np.ndarray  # [T]
    track_ids: np.ndarray  # [N]
    overlaps: np.ndarray  # [T, N]
    ground_errors_m: np.ndarray  # of the matches whose true position is known


def evaluate_tracks(truth_file: Path, tracks_file: Path) -> dict[str, Any]:
    """HOTA, DetA, AssA, MOTA and IDF1 in percent, identity switches, and the error in metres.

    The error is None unless the tracks are in a run's folder whose metres were measured. An
    incomplete run is scored as far as it got, which is given as `last_frame`.
    """
    try:
        from trackeval.metrics import CLEAR, HOTA, Identity
    except ImportError:
        raise InputError(
            'Scoring tracks needs TrackEval; install it with pip install ".[eval]" in a checkout.'
        ) from None
    truth, has_classes = _read_truth(truth_file)
    summary = _summary_beside(tracks_file)
    is_complete = summary.get("complete", True)
    with whole_rows(tracks_file, is_complete) as file:
        tracks = _read_tracks(file)
    if summary.get("ground") != "measured":  # an estimate has its own origin and axes
        tracks[:, _TRACK_XY] = np.nan
    if not is_complete:
        last_frame = int(tracks[:, _FRAME].max(initial=summary.get("frames", 0)))
        truth = truth[truth[:, _FRAME] <= last_frame]
        if not len(truth):
            raise InputError(
                f"{tracks_file} is from a run that stopped before the first frame of "
                f"{truth_file}; run it again."
            )
    frames = _score_frames(truth, tracks, has_classes)
    sequence = _trackeval_sequence(frames)
    figures = {}
    for metric in (HOTA, CLEAR, Identity):
        figures.update(metric({"PRINT_CONFIG": False}).eval_sequence(sequence))

    scores: dict[str, Any] = {
        name: round(100 * float(np.mean(figures[name])), 1)
        for name in ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
    }
    scores["IDSW"] = int(figures["IDSW"])
    errors_m = np.concatenate([frame.ground_errors_m for frame in frames])
    errors_m = errors_m[np.isfinite(errors_m)]
    median_m = round(float(np.median(errors_m)), 3) if len(errors_m) else None
    scores["median_ground_error_m"] = median_m
    if not is_complete:
        scores["last_frame"] = last_frame
    return scores


def _summary_beside(tracks_file: Path) -> dict[str, Any]:
    """The summary of the run that wrote the file; empty if there is none."""
    try:
        summary = read_summary(tracks_file.parent)
    except InputError:
        return {}
    return summary if tracks_file.name in summary["files"] else {}


def _score_frames(truth: np.ndarray, tracks: np.ndarray, has_classes: bool) -> list[_ScoredFrame]:
    """Every frame that either file has, up to the last one of the ground truth."""
    truth_at = _by_frame(truth)
    tracks_at = _by_frame(tracks)
    return [
        _score_frame(truth_at.get(frame, truth[:0]), tracks_at.get(frame, tracks[:0]), has_classes)
        for frame in sorted(truth_at.keys() | tracks_at.keys())
        if frame <= truth[-1, _FRAME]
    ]


def _by_frame(rows: np.ndarray) -> dict[int, np.ndarray]:
    return {int(rows[run.start, _FRAME]): rows[run] for run in runs_of(rows[:, _FRAME])}


def _score_frame(truth: np.ndarray, tracks: np.ndarray, has_classes: bool) -> _ScoredFrame:
    """Leaves out the truth that does not count, and the tracks that cover a distractor."""
    overlaps = boxes.overlaps(_corners(truth)[:, None], _corners(tracks)[None])
    can_match = overlaps >= _MATCH_OVERLAP
    truth_rows, track_rows = linear_sum_assignment(overlaps * can_match, maximize=True)
    is_match = can_match[truth_rows, track_rows]
    truth_rows = truth_rows[is_match]
    track_rows = track_rows[is_match]

    counted = truth[:, _FLAG] != 0
    kept = np.ones(len(tracks), bool)
    errors_m = np.empty(0)
    if has_classes:
        counted &= truth[:, _CLASS] == _PEDESTRIAN_CLASS
        kept[track_rows] = ~np.isin(truth[truth_rows, _CLASS], _DISTRACTOR_CLASSES)
    else:
        true_m = truth[truth_rows, _TRUE_XY]
        is_known = counted[truth_rows] & (true_m != _UNKNOWN).any(1)
        errors_m = np.hypot(*(true_m - tracks[track_rows, _TRACK_XY]).T)[is_known]
    overlaps = overlaps[np.ix_(counted, kept)]
    return _ScoredFrame(truth[counted, _ID], tracks[kept, _ID], overlaps, errors_m)


def _trackeval_sequence(frames: list[_ScoredFrame]) -> dict[str, Any]:
    """The frames as TrackEval takes them, with ids numbered from 0."""
    sequence: dict[str, Any] = {
        "num_timesteps": len(frames),
        "similarity_scores": [frame.overlaps for frame in frames],
    }
    ids_by_role = {
        "gt": [frame.truth_ids for frame in frames],
        "tracker": [frame.track_ids for frame in frames],
    }
    for role, per_frame in ids_by_role.items():
        distinct, numbers = np.unique(np.concatenate(per_frame), return_inverse=True)
        frame_ends = np.cumsum([len(ids) for ids in per_frame])
        sequence[f"{role}_ids"] = np.split(numbers, frame_ends[:-1])
        sequence[f"num_{role}_ids"] = len(distinct)
        sequence[f"num_{role}_dets"] = len(numbers)
    return sequence


def _corners(rows: np.ndarray) -> np.ndarray:
    size_px = np.maximum(rows[:, _WIDTH_HEIGHT], 1e-9)
    return np.c_[rows[:, _LEFT_TOP], rows[:, _LEFT_TOP] + size_px]


def _read_truth(path: Path) -> tuple[np.ndarray, bool]:
    """Nine columns in order of frame, and whether they hold classes."""
    table = Table(path)
    if table.width < _BOX_COLUMNS:
        raise InputError(
            f"{path} is not MOTChallenge ground truth; "
            "give rows of frame, id, left, top, width, height and flag."
        )
    rows = table.read(range(min(_TRUTH_COLUMNS, table.width)))
    missing = [1, _UNKNOWN, _UNKNOWN][rows.shape[1] - _BOX_COLUMNS :]
    rows = np.c_[rows, np.tile(missing, (len(rows), 1))]
    return _sorted_by_frame(rows), table.width == _TRUTH_COLUMNS


def _read_tracks(path: Path) -> np.ndarray:
    """The columns of `_TRACK_NAMES` in order of frame. Metres are NaN where they are unknown."""
    table = Table(path, TRACK_COLUMNS.split(","))
    columns = list(range(_BOX_COLUMNS))
    if table.has_header:
        found = [table.find(name) for name in _TRACK_NAMES]
        columns = [column for column in found if column is not None]
    if len(columns) < _BOX_COLUMNS:
        needed = ", ".join(_TRACK_NAMES[:_BOX_COLUMNS])
        raise InputError(f"{path} lacks a column; it needs {needed}.")
    rows = table.read(columns, may_be_empty=columns[_BOX_COLUMNS:])
    missing = np.full((len(rows), len(_TRACK_NAMES) - len(columns)), np.nan)
    return _sorted_by_frame(np.c_[rows, missing])


def _sorted_by_frame(rows: np.ndarray) -> np.ndarray:
    return rows[rows[:, _FRAME].argsort(kind="stable")]
