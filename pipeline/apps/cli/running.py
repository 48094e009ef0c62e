"""Runs one source from the command line: viewers, progress and signals."""

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from rich.progress import Progress

from pipeline.apps.cli.closing import print_summary, progress_bar
from pipeline.apps.cli.throughput import favour_throughput, give_way
from pipeline.chain import Pipeline
from pipeline.core.settings import Settings
from pipeline.core.types import Result
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder, unused_folder
from pipeline.io.sinks.window import KEYS, WindowSink, require_display
from pipeline.io.video.gaps import Gaps
from pipeline.io.video.opening import open_source
from pipeline.io.video.source import Source
from pipeline.runtime.run import Run
from pipeline.runtime.separate import SeparatePipeline


class _ProgressSink(Sink):
    stage = "progress"

    def __init__(self, progress: Progress, source: Source) -> None:
        self._progress = progress
        self._gaps = source.gaps or Gaps()  # they take no work, so the bar leaves them out
        self._skipped_s = 0.0
        total_s = source.duration_s and self._gaps.recorded_s(source.duration_s)
        self._task = progress.add_task("Surveying the scene", total=total_s)

    def write(self, result: Result, image: np.ndarray) -> None:
        time_s = result.frame.time_s
        state = f"{len(result.tracks):3} people" if result.frame.signal else "No signal"
        if result.frame.after_gap:
            self._skipped_s = time_s - self._gaps.recorded_s(time_s)
        done_s = time_s - self._skipped_s
        self._progress.update(self._task, completed=done_s, description=f"{time_s:6.0f} s {state}")


def run_source(
    address: str,
    settings: Settings,
    output: Path | None,
    overwrite: bool,
    show: bool,
    serve: bool,
    build: Callable[[], Pipeline] | None = None,
) -> int:
    """Returns the exit status. `build` makes the pipeline, if the settings alone do not."""
    if show:
        require_display()
    inputs = [Path(address), *settings.input_files]
    folder = RunFolder(output, overwrite, inputs) if output else None
    with ExitStack() as stack:
        if serve:
            from pipeline.apps.web.server import Listener

            listener = stack.enter_context(Listener(settings.server))
        source = stack.enter_context(open_source(address, settings.source))
        watched = show or serve
        pipeline: Pipeline | SeparatePipeline
        if build or watched or not _can_fork(settings, source):
            pipeline = build() if build else Pipeline(settings)
        else:
            favour_throughput()
            pipeline = stack.enter_context(SeparatePipeline(settings, source))
            give_way()
        pipeline.check(source)  # before a folder is made
        folder = folder or _default_folder(source)
        run = Run(pipeline, source, folder, paced=watched and not source.is_live)
        _stop_on_signals(run)

        viewers: list[Sink] = []
        if show:
            viewers.append(stack.enter_context(_window(run)))
        if serve:
            from pipeline.apps.web.live import LivePage

            viewers.append(stack.enter_context(LivePage(run, listener)))
            print(f"Watch at {listener.address}  (Ctrl-C ends the run)", file=sys.stderr)
        with progress_bar() as progress:
            summary = run.execute([*viewers, _ProgressSink(progress, source)])
    print_summary(summary, folder)
    return 0 if summary["complete"] else 3


def _can_fork(settings: Settings, source: Source) -> bool:
    """Forking is safe only on Linux, with no GPU, and while no camera's thread is running."""
    return sys.platform == "linux" and settings.device == "cpu" and not source.is_live


def _default_folder(source: Source) -> RunFolder | None:
    if not source.is_live:
        return RunFolder(unused_folder(Path(source.name).stem or "run"))
    notice = "Nothing is recorded; give a folder with -o to keep the video and tables."
    print(notice, file=sys.stderr)
    return None


def _stop_on_signals(run: Run) -> None:
    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        run.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _window(run: Run) -> WindowSink:
    assert isinstance(run.pipeline, Pipeline)
    print(f"Keys: {KEYS}", file=sys.stderr)
    snapshots = run.folder.path if run.folder else Path()
    return WindowSink(run.pipeline.toggle_layer, run.stop, run.stopped.is_set, snapshots)
