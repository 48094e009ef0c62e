"""The commands that make run folders."""

import logging
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from pipeline.apps.cli import options
from pipeline.core.assets import asset
from pipeline.errors import InputError

if TYPE_CHECKING:
    from pipeline.chain import Pipeline
    from pipeline.core.settings import Settings

_log = logging.getLogger(__name__)

VideoSource = Annotated[
    str, Argument(help="A video file, a folder of frames, a camera number or a stream URL.")
]
DetectionsFile = Annotated[
    Path, Argument(help="MOTChallenge rows: frame, id, left, top, width, height, score.")
]
TrajectoriesFile = Annotated[
    Path, Argument(help="Positions in metres: frame, id, x, y, or another known format.")
]
ClipsFolder = Annotated[
    Path,
    Argument(
        help="Every clip under it is run. "
        "A stridecast.toml applies to the clips beside and below it."
    ),
]
Webcam = Annotated[bool, Option("--webcam", help="Use your camera in place of the bundled clip.")]
DetectionsFps = Annotated[float | None, options.valued("N", "Frames a second.")]
FrameSize = Annotated[
    str | None, options.valued("WxH", "The frame size, to estimate metres with no calibration.")
]
RayAddress = Annotated[
    str | None, options.valued("ADDRESS", "Run on a Ray cluster that shares both folders.")
]


def demo(
    output: options.MaybeFolder = None,
    webcam: Webcam = False,
    config: options.Config = None,
    duration: options.Duration = None,
    show: options.Show = False,
    serve: options.Serve = False,
    host: options.Host = None,
    port: options.Port = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the bundled clip, or your webcam."""
    from pipeline.apps.cli.running import run_source
    from pipeline.io.sinks.window import has_display

    preset = asset("configs/webcam.toml" if webcam else "demo/plaza.toml")
    settings = options.settings_from(preset, config, duration=duration, host=host, port=port)
    if not webcam:
        clip = str(asset("demo/plaza.mp4"))
        raise Exit(run_source(clip, settings, output, overwrite, show, serve))

    if not (show or serve):  # a webcam is there to be watched
        show = has_display()
        serve = not show
    status = run_source(
        "0", settings, output, overwrite, show, serve, lambda: _with_any_detector(settings)
    )
    raise Exit(status)


def _with_any_detector(settings: "Settings") -> "Pipeline":
    """The webcam's detector is downloaded, so it may be missing."""
    from pipeline.chain import Pipeline

    try:
        return Pipeline(settings)
    except InputError as error:
        _log.warning(f"{error} Going on with topview alone.")
        return Pipeline(settings.changed({"detector": {"model": "topview"}}))


def run(
    source: VideoSource,
    output: options.MaybeFolder = None,
    calibration: options.Calibration = None,
    config: options.Config = None,
    fps: options.Fps = None,
    start: options.Start = None,
    duration: options.Duration = None,
    pixel_aspect: options.PixelAspect = None,
    detector: options.DetectorName = None,
    forecaster: options.ForecasterName = None,
    device: options.Device = None,
    no_video: options.NoVideo = False,
    blur: options.Blur = False,
    show: options.Show = False,
    serve: options.Serve = False,
    host: options.Host = None,
    port: options.Port = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Detect, track and forecast the people in a video."""
    settings = options.settings_from(
        config,
        calibration=calibration,
        fps=fps,
        start=start,
        duration=duration,
        pixel_aspect=pixel_aspect,
        detector=detector,
        forecaster=forecaster,
        device=device,
        no_video=no_video,
        blur=blur,
        host=host,
        port=port,
    )
    from pipeline.apps.cli.running import run_source

    raise Exit(run_source(source, settings, output, overwrite, show, serve))


def track(
    detections: DetectionsFile,
    output: options.Folder,
    fps: DetectionsFps = None,
    size: FrameSize = None,
    calibration: options.Calibration = None,
    config: options.Config = None,
    forecaster: options.ForecasterName = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Track stored detections."""
    from pipeline.apps.cli.closing import print_summary
    from pipeline.io.sinks.folder import RunFolder
    from pipeline.runtime.offline import track_file

    settings = options.settings_from(
        config, fps=fps, calibration=calibration, forecaster=forecaster
    )
    size_px = None
    if size:
        width, height = options.parse_size(size, "--size", "1920x1080")
        size_px = (round(width), round(height))
    folder = RunFolder(output, overwrite, [detections, *settings.input_files])
    _treat_sigterm_as_ctrl_c()
    summary = track_file(detections, folder, settings, size_px)
    print_summary(summary, folder)


def forecast(
    trajectories: TrajectoriesFile,
    output: options.Folder,
    fps: options.FrameRate = None,
    scale: options.Scale = None,
    forecaster: options.ForecasterName = None,
    config: options.Config = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Forecast stored trajectories."""
    from pipeline.apps.cli.closing import print_summary
    from pipeline.io.sinks.folder import RunFolder
    from pipeline.runtime.offline import forecast_file

    settings = options.settings_from(config, forecaster=forecaster, device=device)
    folder = RunFolder(output, overwrite, [trajectories, *settings.input_files])
    _treat_sigterm_as_ctrl_c()
    summary = forecast_file(trajectories, folder, settings, fps, scale)
    print_summary(summary, folder)


def batch(
    folder: ClipsFolder,
    output: options.Folder,
    config: options.Config = None,
    ray: RayAddress = None,
    detector: options.DetectorName = None,
    forecaster: options.ForecasterName = None,
    device: options.Device = None,
    no_video: options.NoVideo = False,
    blur: options.Blur = False,
) -> None:
    """Run every clip under a folder, skipping those already done."""
    _treat_sigterm_as_ctrl_c()
    from pipeline.apps.cli.closing import print_batch, progress_bar
    from pipeline.runtime.batch import find_jobs, run_jobs
    from pipeline.runtime.batch_table import TABLE

    changes = options.changes_from(
        detector=detector, forecaster=forecaster, device=device, no_video=no_video, blur=blur
    )
    jobs = find_jobs(folder, output, config, changes)
    rows = []
    with (
        suppress(KeyboardInterrupt),
        progress_bar() as progress,
        closing(run_jobs(jobs, output, ray)) as finished,
    ):
        for row in progress.track(finished, len(jobs), description="Clips"):
            rows.append(row)
            if row["problem"]:
                _log.warning(f"{row['clip']}: {row['problem']}")
    not_reached = len(jobs) - len(rows)
    print_batch(rows, not_reached, output / TABLE)
    if not_reached or any(row["status"] not in ("done", "skipped") for row in rows):
        raise Exit(options.EXIT_INCOMPLETE)


def _treat_sigterm_as_ctrl_c() -> None:
    """It is how a service manager or a scheduler asks a command to stop."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
