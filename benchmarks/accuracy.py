"""Accuracy with default settings: python benchmarks/accuracy.py [PART...]"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from cameras import blurring, camera_names, camera_scores
from common import ROOT, TOOLS, VIDEO, WORK, YOLO, clip, pets_options, stridecast, tool
from pets import (
    FRAME,
    PETS_FPS,
    PETS_TRUTH,
    PETS_ZONES,
    XY_M,
    counts_on_pets,
    forecast_errors_on_pets,
    share_of_distances_within_15_percent,
)
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from pipeline.apps.cli.closing import print_table
from pipeline.apps.review.finished import FinishedRun
from pipeline.geometry import boxes
from pipeline.research.evaluation.tracks import evaluate_tracks
from pipeline.research.rendering.scenes import Plaza

# The file of detections, and its frames a second.
STORED = {
    "pets09_s2l1": ("det_frcnn.txt", 7),
    "tud_stadtmitte": ("det_frcnn.txt", 25),
    "tud_campus": ("det_frcnn.txt", 25),
    "mot17_04_half": ("det_yolox.txt", 30),
    "mot20_01": ("det_yolox.txt", 25),
}
TRACK_SCORES = ("HOTA", "MOTA", "IDF1", "IDSW")
FISHEYE = "overhead_fisheye_crossing"
FISHEYE_LABELLED_U_PX = (150, 1160)  # nobody was labelled outside these columns
MATCH_PX = 30


def overhead_labels(name: str) -> np.ndarray:
    """Rows of frame, u, v, and 1 for a person who must be found."""
    with (ROOT / "benchmarks/overhead_labels.csv").open() as file:
        labels = [list(map(float, row[1:])) for row in csv.reader(file) if row[0] == name]
    if name == FISHEYE:
        centres_px = np.loadtxt(VIDEO / name / "people_frame121.csv", delimiter=",", skiprows=1)
        labels += [[121, *centre_px, 1] for centre_px in centres_px]
    return np.array(labels)


def against_labels(run: Path, name: str) -> list[list]:
    """For each labelled frame: its people, those matched, and the tracks that match nobody."""
    labels = overhead_labels(name)
    tracks = FinishedRun(run).tracks
    rows = []
    for frame in np.unique(labels[:, 0]):
        wanted = labels[labels[:, 0] == frame]
        counts = wanted[:, 3]
        centre_px = boxes.centres(boxes.from_xywh(tracks.xywh_px[tracks.frames == frame]))
        near = cdist(wanted[:, 1:3], centre_px) <= MATCH_PX
        label, track = linear_sum_assignment(near * (1 + counts[:, None]), maximize=True)
        matched = near[label, track]
        spare_u_px = np.delete(centre_px, track[matched], 0)[:, 0]
        low_px, high_px = FISHEYE_LABELLED_U_PX if name == FISHEYE else (-np.inf, np.inf)
        false = ((spare_u_px > low_px) & (spare_u_px < high_px)).sum()
        figures = frame, counts.sum(), counts[label[matched]].sum(), false
        rows.append([name, *map(int, figures)])
    return rows


def straight_down(folder: Path) -> dict:
    """The scores of a run on a rendered crowd of twenty."""
    folder.mkdir(parents=True, exist_ok=True)
    plaza = Plaza((960, 720), elevation_deg=90, distance_m=9, px_per_m=55)
    truth = plaza.film(folder / "down.mp4", people=20, seconds=20, fps=10, seed=11)
    np.savetxt(folder / "gt.txt", truth, "%g", ",")
    stridecast("run", folder / "run", folder / "down.mp4", "--no-video")
    return evaluate_tracks(folder / "gt.txt", folder / "run/tracks.csv")


def hard_clip(name: str, folder: Path) -> Path:
    """PETS, as a camera's day treats it."""
    subprocess.run(["bash", TOOLS / "make_hard_scenes.sh", folder, name], check=True)
    return folder / f"{name}.mp4"


def hard_scene(name: str, folder: Path) -> dict:
    """The scores of a run on that clip."""
    stridecast("run", folder / name, hard_clip(name, folder), *pets_options()[1:], "--no-video")
    return evaluate_tracks(PETS_TRUTH, folder / name / "tracks.csv")


def cameras() -> None:
    default = camera_scores(WORK / "cameras")
    with_yolo = camera_scores(WORK / "cameras", "--detector", YOLO)
    rows = []
    for name, scores in default.items():
        counts = [int(scores[key]) for key in ("people", "matched", "false")]
        rows.append([name, *counts, scores["f1"], with_yolo[name]["f1"]])
    means = np.mean([row[-2:] for row in rows], 0).tolist()
    rows.append(["mean", None, None, None, *means])
    print_table(["camera", "people", "matched", "false", "F1", "F1 with YOLO11n"], rows)


def blur() -> None:
    rows = [[name, *blurring(name)] for name in camera_names()]
    print_table(["camera", "heads", "readable", "share of the picture hidden"], rows)


def video() -> None:
    rows = []
    for name in ("pets09_s2l1", "tud_stadtmitte", "tud_campus", "kitti17"):
        is_pets = name == "pets09_s2l1"
        options = pets_options() if is_pets else [clip(name)]
        for detector in ("topview", YOLO):
            run = stridecast("run", WORK / "video", *options, "--detector", detector, "--no-video")
            scores = evaluate_tracks(VIDEO / name / "gt.txt", WORK / "video/tracks.csv")
            figures = [str(scores[key]) for key in TRACK_SCORES]
            error_m = scores["median_ground_error_m"] if is_pets else None
            rows.append([name, Path(detector).stem, *figures, run["people"], error_m])
    scores = straight_down(WORK / "down")
    figures = [str(scores[key]) for key in TRACK_SCORES]
    rows.append(["rendered, straight down", "topview", *figures, None, None])
    header = ["clip", "detector", "HOTA", "MOTA", "IDF1", "switches", "ids"]
    print_table([*header, "median ground error, m"], rows)


def hard() -> None:
    rows = []
    for name in ("plain", "night_switch", "exposure_steps", "clock", "noisy"):
        scores = hard_scene(name, WORK / "hard")
        rows.append([name, str(scores["HOTA"]), str(scores["MOTA"])])
    print_table(["PETS", "HOTA", "MOTA"], rows)


def trust() -> None:
    """What is withheld in the hard scenes, and how right the rest is."""
    folder = WORK / "hard"
    rows = []
    for name in ("covered", "frozen", "dark", "noisy", "bumped"):
        hard_scene(name, folder)
        run = FinishedRun(folder / name)
        withheld = [*run.summary["blind_s"], *run.summary["no_metres_s"]]
        spans = "; ".join(f"{cause}, {start:.1f} to {end:.1f}" for start, end, cause in withheld)
        rows.append([name, spans, _late_error_m(run)])
    print_table(["PETS", "withheld, s", "median error after frame 500, m"], rows)

    dim = folder / "dim.mp4"
    dimming = "-vf", "lutrgb=r=val/20:g=val/20:b=val/20", "-crf", "21", "-pix_fmt", "yuv420p"
    ffmpeg = "ffmpeg", "-v", "error", "-y", "-r", str(PETS_FPS), "-i", clip("pets09_s2l1")
    subprocess.run([*ffmpeg, *dimming, "-preset", "veryfast", dim], check=True)
    stridecast("run", folder / "dim", dim, *pets_options()[1:], "--no-video")
    print("At a twentieth of the light:", evaluate_tracks(PETS_TRUTH, folder / "dim/tracks.csv"))


def _late_error_m(run: FinishedRun) -> float:
    """From each position to the nearest true one, since a knock shifts the boxes."""
    truth = np.loadtxt(PETS_TRUTH, delimiter=",")
    late = run.placed.take(run.placed.frames > 500)
    errors_m = [
        cdist([xy_m], truth[truth[:, FRAME] == frame, XY_M]).min()
        for frame, xy_m in zip(late.frames, late.xy_m, strict=True)
    ]
    return float(np.median(errors_m))


def overhead() -> None:
    rows = []
    for name in (FISHEYE, "overhead_hall"):
        stridecast("run", WORK / name, clip(name))
        frames = against_labels(WORK / name, name)
        rows.append([name, len(frames), *np.sum([row[2:] for row in frames], 0).tolist()])
    print_table(["clip", "frames", "people", "matched", "unmatched tracks"], rows)


def pets() -> None:
    run = WORK / "pets"
    stridecast("run", run, *pets_options(), "--config", PETS_ZONES, "--no-video")
    rows = [[name, *errors] for name, errors in forecast_errors_on_pets(run).items()]
    print_table(["forecaster", "ADE", "FDE"], rows)
    print(counts_on_pets(run))
    stridecast("run", run, clip("pets09_s2l1"), "--fps", PETS_FPS, "--no-video")
    share = share_of_distances_within_15_percent(run)
    print(f"With no calibration, {share:.1%} of distances are within 15%.")


def stored_figures(name: str, every: int = 1) -> list[float]:
    """Our HOTA, the best peer's, our milliseconds a frame and the fastest peer's."""
    file, fps = STORED[name]
    truth = VIDEO / name / "gt.txt"
    found = VIDEO / name / file
    thinned = WORK / "thinned"
    peers = tool("run_trackers.py", truth, found, "--fps", fps, "--every", every, "--keep", thinned)
    if every > 1:
        truth = thinned / "gt.txt"
        found = thinned / "det.txt"
    summary = stridecast("track", WORK / "stored", found, "--fps", fps / every)
    (ours,) = tool("score_tracks.py", truth, WORK / "stored/tracks.csv")
    best_hota = max(peer["HOTA"] for peer in peers)
    least_ms = min(peer["ms_per_frame"] for peer in peers)
    return [ours["HOTA"], best_hota, round(summary["stage_ms"]["track"], 2), least_ms]


def stored() -> None:
    figures = {name: stored_figures(name) for name in STORED}
    rows = [[name, *map(str, each)] for name, each in figures.items()]
    ours, best, *_ = np.mean(list(figures.values()), 0)
    rows.append(["mean of five", f"{ours:.1f}", f"{best:.1f}", None, None])
    rows.append(["mot20_01, every fifth frame", *map(str, stored_figures("mot20_01", every=5))])
    print_table(["detections", "HOTA", "best peer on each", "ms a frame", "fastest peer"], rows)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (cameras, video, overhead, hard, trust, blur, pets, stored)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
        print(flush=True)
