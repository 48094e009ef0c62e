"""Runs that start from a table: stored detections, or trajectories in metres."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import limits
from pipeline.analytics.outline import require_on_ground
from pipeline.chain import Pipeline
from pipeline.core.columns import runs_of
from pipeline.core.settings import Settings, Shape
from pipeline.core.types import NO_IMAGE, TICK_S, Detections, Frame, Tracks
from pipeline.detection.stored import StoredDetector
from pipeline.errors import InputError
from pipeline.geometry.plane import GroundPlane
from pipeline.io.calibration import calibration_text, load_calibration
from pipeline.io.detections import read_detections
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.trajectories import read_trajectories
from pipeline.runtime.recording import recording
from pipeline.runtime.summary import Tally, progress_of
from pipeline.scene.ground import estimate_plane
from pipeline.survey import Moment, check_calibration, sample_people
from pipeline.tracking.stored import StoredTracker

# The ground is estimated from about a minute of detections, as often as a survey would make them.
_GROUND_FRAMES = 300
_GROUND_RATE_HZ = 5
_PLAN = GroundPlane(np.diag([1.0, -1.0, 1.0]))  # trajectories are already on a map of the floor


def track_file(
    path: Path, folder: RunFolder, settings: Settings, size_px: tuple[int, int] | None = None
) -> dict[str, Any]:
    """Track stored detections, and return the summary.

    Metres and forecasts need a calibration or, to estimate one, the frame's size.
    """
    fps = settings.source.fps
    if not fps:
        raise InputError("Stored detections have no clock; give their frame rate with --fps.")
    by_frame = read_detections(path)
    ground = _ground_of(by_frame, fps, settings, size_px, str(path))
    pipeline = Pipeline(
        settings,
        detector=StoredDetector(by_frame),
        ground=ground,
        size_px=size_px or (ground.size_px if ground else None),
    )

    def frames() -> Iterator[Frame]:
        if ground:
            folder.save("calibration.toml", calibration_text(ground).encode())
        number = 0
        for detected in by_frame:
            # Empty frames age the tracks. Once none is left, the rest of a gap changes nothing.
            while number < detected:
                number = number + 1 if len(pipeline.tracker.every_box_px) else detected
                yield Frame(NO_IMAGE, (number - 1) / fps, number)

    def details(latest: Frame | None) -> dict[str, Any]:
        # Frames that were skipped for being empty count too.
        return {"frames": latest.number if latest else 0, "source_fps": fps, "size_px": size_px}

    return _record(pipeline, frames(), fps, path, folder, details, write_tracks=True)


def forecast_file(
    path: Path,
    folder: RunFolder,
    settings: Settings,
    fps: float | None = None,
    metres_per_unit: float | None = None,
) -> dict[str, Any]:
    """Forecast stored trajectories, and return the summary."""
    rows = read_trajectories(path, fps, metres_per_unit)
    moments = {float(rows.time_s[moment.start]): moment for moment in runs_of(rows.time_s)}
    if max(moment.stop - moment.start for moment in moments.values()) > limits.PEOPLE_PER_FRAME:
        raise InputError(
            f"{path} has more than {limits.PEOPLE_PER_FRAME} people at one time; split the scene."
        )
    require_on_ground(settings.shapes, None)

    def tracks_at(time_s: float) -> Tracks:
        moment = moments[time_s]
        return Tracks(ids=rows.ids[moment], xy_m=rows.xy_m[moment])

    tracker = StoredTracker(tracks_at)
    pipeline = Pipeline(settings, detector=StoredDetector(), tracker=tracker, ground=_PLAN)
    frames = (Frame(NO_IMAGE, time_s, number) for number, time_s in enumerate(moments, 1))
    times_s = list(moments)
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else TICK_S

    def details(latest: Frame | None) -> dict[str, Any]:
        # A table's clock may start anywhere.
        return {"duration_s": round(latest.time_s - times_s[0] + step_s, 3) if latest else 0.0}

    return _record(pipeline, frames, 1 / step_s, path, folder, details, write_tracks=False)


def _ground_of(
    by_frame: dict[int, Detections],
    fps: float,
    settings: Settings,
    size_px: tuple[int, int] | None,
    name: str,
) -> GroundPlane | None:
    """The calibration, checked against the first detections, or an estimate from them."""
    every = max(1, round(fps / _GROUND_RATE_HZ))
    numbers = list(by_frame)[::every][:_GROUND_FRAMES]
    moments = (Moment(0, number / fps, by_frame[number]) for number in numbers)
    if not settings.ground.calibration:
        if not size_px:
            _refuse_metres(settings.shapes)
        samples = sample_people(moments, size_px) if size_px else None
        return estimate_plane(samples, size_px) if samples and size_px else None

    ground = load_calibration(settings.ground.calibration)
    ground = ground.for_frame(size_px) if size_px else ground
    require_on_ground(settings.shapes, ground)
    if settings.ground.check and ground.kind == "measured":
        check_calibration(ground, sample_people(moments, ground.size_px), name)
    return ground


def _refuse_metres(shapes: list[Shape]) -> None:
    for shape in shapes:
        if shape.points_m is not None:
            raise InputError(
                f"{shape.name!r} is in metres, which need a ground plane; "
                "give --calibration, or --size to estimate one."
            )


def _record(
    pipeline: Pipeline,
    frames: Iterable[Frame],
    fps: float,
    path: Path,
    folder: RunFolder,
    details: Callable[[Frame | None], dict[str, Any]],
    write_tracks: bool,
) -> dict[str, Any]:
    """`details` gives keys of the summary from the latest frame."""
    tally = Tally(fps)

    def summary(complete: bool) -> dict[str, Any]:
        findings, stage_s = progress_of(pipeline)
        counts = tally.summary(complete, pipeline.settings, stage_s, str(path))
        return counts | findings | details(tally.latest)

    with recording(folder, summary, pipeline.settings.output.mixtures, write_tracks) as tables:
        for frame in frames:
            result = pipeline.step(frame)
            tally.count(result)
            with pipeline.stopwatch(tables.stage):
                tables.write(result, NO_IMAGE)
        tables.end(pipeline.finish())
        finished = summary(complete=True)
        folder.finish(finished)
    return finished
