"""Measures of a run on PETS, whose ground truth has metres."""

import csv
from pathlib import Path

import numpy as np
from common import ROOT, VIDEO
from filterpy.common import Q_discrete_white_noise, kinematic_kf
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

from pipeline import Frame, Result, Settings, Tracks, load_calibration
from pipeline.analytics.monitor import ZoneMonitor
from pipeline.apps.review.finished import FinishedRun
from pipeline.core.columns import runs_of
from pipeline.core.types import LEAD_S, NO_IMAGE
from pipeline.geometry import boxes

PETS_TRUTH = VIDEO / "pets09_s2l1/gt.txt"
PETS_ZONES = ROOT / "benchmarks/pets_zones.toml"
PETS_FPS = 7
# The truth's columns.
FRAME = 0
ID = 1
XYWH = slice(2, 6)
XY_M = slice(7, 9)
KALMAN_TUNINGS = (0.1, 0.3, 1, 3, 10)  # variances of the acceleration


def matches_on_pets(run: Path) -> tuple[np.ndarray, np.ndarray]:
    """The truth's rows, and the numbers of the run's rows whose boxes overlap them by half."""
    truth = np.loadtxt(PETS_TRUTH, delimiter=",")
    tracks = FinishedRun(run).tracks
    truth_rows = []
    track_rows = []
    for rows in runs_of(tracks.frames):
        wanted = np.flatnonzero(truth[:, FRAME] == tracks.frames[rows.start])
        true_px = boxes.from_xywh(truth[wanted, XYWH])
        overlap = boxes.overlaps(true_px[:, None], boxes.from_xywh(tracks.xywh_px[rows])[None])
        theirs, ours = linear_sum_assignment(-overlap)
        matched = overlap[theirs, ours] >= 0.5
        truth_rows += wanted[theirs[matched]].tolist()
        track_rows += (rows.start + ours[matched]).tolist()
    return truth[truth_rows], np.array(track_rows)


def share_of_distances_within_15_percent(run: Path) -> float:
    """Of the distances between two people in one frame."""
    truth, rows = matches_on_pets(run)
    xy_m = FinishedRun(run).tracks.xy_m[rows]
    ratios = [pdist(xy_m[frame]) / pdist(truth[frame, XY_M]) for frame in runs_of(truth[:, FRAME])]
    return float(np.mean(np.abs(np.concatenate(ratios) - 1) <= 0.15))


def forecast_errors_on_pets(run: Path) -> dict[str, tuple[float, float]]:
    """ADE and FDE against the true future. A Kalman filter at its best gets the same tracks."""
    tracks = FinishedRun(run).tracks
    truth = np.loadtxt(PETS_TRUTH, delimiter=",")
    path_of = {}
    table = np.loadtxt(run / "forecasts.csv", delimiter=",", skiprows=1)
    for forecast in table.reshape(-1, len(LEAD_S), 8):
        time_s, person = forecast[0, :2]
        path_of[round(time_s * PETS_FPS) + 1, person] = forecast[:, 3:5]

    scored_rows = []
    paths_m = []
    futures_m = []
    for true, row in zip(*matches_on_pets(run), strict=True):
        own = truth[truth[:, ID] == true[ID]]
        key = tracks.frames[row], tracks.ids[row]
        frames = true[FRAME] + LEAD_S * PETS_FPS
        if key in path_of and np.isin(np.ceil(frames), own[:, FRAME]).all():
            scored_rows.append(row)
            paths_m.append(path_of[key])
            futures_m.append([np.interp(frames, own[:, FRAME], axis) for axis in own[:, XY_M].T])

    def errors(guesses_m: np.ndarray) -> tuple[float, float]:
        distance_m = np.linalg.norm(guesses_m - np.swapaxes(futures_m, 1, 2), axis=2)
        return float(distance_m.mean()), float(distance_m[:, -1].mean())

    kalman = min(errors(_kalman_paths_m(tracks, each)[scored_rows]) for each in KALMAN_TUNINGS)
    return {"social-lstm": errors(np.array(paths_m)), "constant-velocity Kalman": kalman}


def _kalman_paths_m(tracks, acceleration_variance: float) -> np.ndarray:
    """[rows, 12, 2]: a forecast from each row of the tracks."""
    states = np.zeros((len(tracks), 4))
    for person in np.unique(tracks.ids):
        rows = np.flatnonzero(tracks.ids == person)
        model = kinematic_kf(2, 1, 1 / PETS_FPS, dim_z=2)
        model.x[::2, 0] = tracks.xy_m[rows[0]]
        model.R = 0.1**2 * np.eye(2)
        model.H = np.eye(4)[::2]
        model.Q = Q_discrete_white_noise(2, 1 / PETS_FPS, acceleration_variance, block_size=2)
        gaps = np.diff(tracks.frames[rows], prepend=tracks.frames[rows[0]])
        for row, gap in zip(rows, gaps, strict=True):
            for _ in range(gap):
                model.predict()
            model.update(tracks.xy_m[row])
            states[row] = model.x[:, 0]
    return states[:, None, ::2] + LEAD_S[:, None] * states[:, None, 1::2]


def counts_on_pets(run: Path) -> dict:
    """Crossings against those of the ground truth, and the warnings against its entries."""
    entries, true_lines = _true_events()
    finished = FinishedRun(run)
    matched, rows = matches_on_pets(run)
    tracks = finished.tracks.take(rows)
    with (run / "events.csv").open() as file:
        warnings = [row for row in csv.DictReader(file) if row["event"] == "warning"]

    lead_s = {}
    right = 0
    for warning in warnings:
        time_s = float(warning["time_s"])
        own = np.flatnonzero(tracks.ids == int(warning["id"]))
        if not len(own):
            continue
        person = matched[own[np.abs(tracks.time_s[own] - time_s).argmin()], ID]
        for entry in entries:
            is_theirs = (entry.name, entry.id) == (warning["name"], person)
            if is_theirs and 0 <= entry.time_s - time_s <= LEAD_S[-1]:
                right += 1
                lead_s[entry] = entry.time_s - time_s
                break

    return {
        "crossings": _crossings(finished.summary["lines"]),
        "true_crossings": _crossings(true_lines),
        "warnings": len(warnings),
        "precision": right / len(warnings),
        "recall": len(lead_s) / len(entries),
        "median_lead_s": float(np.median(list(lead_s.values()))),
    }


def _true_events() -> tuple[list, list[dict]]:
    """The ground truth's entries into the zones, and its totals for the lines."""
    truth = np.loadtxt(PETS_TRUTH, delimiter=",")
    truth = truth[truth[:, FRAME].argsort(kind="stable")]
    settings = Settings.load(PETS_ZONES)
    ground = load_calibration(VIDEO / "pets09_s2l1/points.csv")
    monitor = ZoneMonitor(settings.zones, settings.lines)
    entries = []
    for frame in runs_of(truth[:, FRAME]):
        rows = truth[frame]
        time_s = (rows[0, FRAME] - 1) / PETS_FPS
        tracks = Tracks(ids=rows[:, ID].astype(int), xy_m=rows[:, XY_M])
        here = Result(Frame(NO_IMAGE, time_s), tracks, ground=ground, is_tick=True)
        entries += [event for event in monitor.update(here) if event.kind == "enter"]
    monitor.finish()
    return entries, monitor.totals()["lines"]


def _crossings(lines: list[dict]) -> list[int]:
    return [line["left_to_right"] + line["right_to_left"] for line in lines]
