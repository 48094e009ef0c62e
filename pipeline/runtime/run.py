"""A whole run: decoding, stepping and writing overlap, and the summary is true however it ends."""

import os
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pipeline.chain import Pipeline
from pipeline.core.threads import ahead
from pipeline.core.types import NO_IMAGE, Frame, Result
from pipeline.errors import StridecastError
from pipeline.geometry.plane import GroundPlane
from pipeline.io.calibration import calibration_text
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.sinks.video import VideoSink
from pipeline.io.video.source import Source
from pipeline.overlay.blur import pixelated
from pipeline.runtime.recording import recording
from pipeline.runtime.separate import SeparatePipeline
from pipeline.runtime.summary import Tally, progress_of

_FRAMES_AHEAD = 4  # decoded and waiting
_SCENE_INTERVAL_S = 5.0  # how often a scene that is not known yet is asked for again
_MOST_CATCHING_UP_S = 0.2  # after a pause, a paced run plays on instead of racing


class Run:
    """Takes a source through a pipeline, into a folder and to any viewers.

    `paced` plays a recording no faster than real time. `notes` go into the summary as they are.
    """

    def __init__(
        self,
        pipeline: Pipeline | SeparatePipeline,
        source: Source,
        folder: RunFolder | None,
        paced: bool = False,
        notes: dict[str, Any] | None = None,
    ) -> None:
        self.pipeline = pipeline
        self.source = source
        self.folder = folder
        self.stopped = threading.Event()
        self._paced = paced
        self._notes = notes or {}
        self._tally = Tally(source.fps)

    def stop(self) -> None:
        """From any thread. What was read so far is finished and written."""
        self.stopped.set()
        self.source.close()

    def execute(self, viewers: Sequence[Sink] = ()) -> dict[str, Any]:
        """Returns the summary."""
        self.pipeline.survey(self.source)
        if self.stopped.is_set():
            raise StridecastError("Stopped before the first frame; nothing was written.")
        # The stages already fill the cores, and OpenCV's own threads would only fight them.
        cv2.setNumThreads(1)
        self._tally = Tally(self.source.fps)
        folder = self.folder
        if not folder:
            self._process(viewers)
            self.pipeline.finish()
            return self._summary(self._is_complete())

        mixtures = self.pipeline.settings.output.mixtures
        with recording(folder, self._summary, mixtures, live=self.source.is_live) as tables:
            self._save_scene()
            with ExitStack() as stack:
                recorders = [stack.enter_context(sink) for sink in self._recorders(folder)]
                self._process([tables, *recorders, *viewers])
            # A file's scene is the surveyed one, which the calibration refers to.
            # A live one is at its best last.
            self._save_scene(again=self.source.is_live)
            tables.end(self.pipeline.finish())
            if self._is_interrupted():
                return tables.save()
            summary = self._summary(self._is_complete())
            folder.finish(summary)
        return summary

    def _is_interrupted(self) -> bool:
        """Stopping is the only way in which a live run ends, so that is no interruption."""
        return self.stopped.is_set() and not self.source.is_live

    def _is_complete(self) -> bool:
        return not (self._is_interrupted() or self.source.cut_short)

    def _process(self, sinks: Sequence[Sink]) -> None:
        with closing(self._results()) as results:
            self._deliver(results, sinks)

    def _recorders(self, folder: RunFolder) -> Iterator[Sink]:
        """What is written besides the tables."""
        settings = self.pipeline.settings
        if not settings.output.video:
            return
        if settings.output.sound and not settings.overlay.blur:
            self.source.keep_sound()

        def path_of(segment: int) -> Path:
            folder.let_go(_video_name(segment - 1))
            return folder.claim(_video_name(segment))

        source = self.source
        yield VideoSink(path_of, source.fps, settings.output, source.is_live, source.sound)

    def _results(self) -> Generator[Result, None, None]:
        if self.source.is_live:
            yield from self.pipeline.stream(self.source)
            return
        with ahead(self._decoded(), _FRAMES_AHEAD, "decode") as frames:
            if self._paced and isinstance(self.pipeline, Pipeline):
                yield from map(self.pipeline.step, frames)  # so that a change shows at once
            else:
                yield from self.pipeline.stream(frames)

    def _decoded(self) -> Iterator[Frame]:
        frames = iter(self.source)
        while True:
            with self.pipeline.stopwatch("decode"):
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def _deliver(self, results: Iterable[Result], sinks: Sequence[Sink]) -> None:
        wants_image = any(sink.wants_image for sink in sinks)
        in_place = not self.source.is_live  # a live source shows its last frame again in a silence
        scene_saved_s = time_zero_s = time.monotonic()
        for result in results:
            image = self.pipeline.draw(result, in_place) if wants_image else NO_IMAGE
            if self._paced:
                time_s = result.frame.time_s
                if result.frame.after_gap:  # nobody wants to sit through it
                    time_zero_s = time.monotonic() - time_s
                time_zero_s = max(time_zero_s, time.monotonic() - time_s - _MOST_CATCHING_UP_S)
                self.stopped.wait(time_zero_s + time_s - time.monotonic())
            self._tally.count(result)
            for sink in sinks:
                with self.pipeline.stopwatch(sink.stage):
                    sink.write(result, image)
            if time.monotonic() - scene_saved_s > _SCENE_INTERVAL_S:
                scene_saved_s = time.monotonic()
                self._save_scene()

    def _summary(self, complete: bool) -> dict[str, Any]:
        if isinstance(self.pipeline, Pipeline):
            findings, stage_s = self.pipeline.inspect(progress_of)
        else:
            findings, stage_s = self.pipeline.progress()
        source = self.source
        is_on_disk = os.path.exists(source.name)
        return {
            **self._tally.summary(complete, self.pipeline.settings, stage_s, source.name),
            "dropped_frames": source.dropped_frames,
            "live": source.is_live,
            "source_fps": round(source.fps, 4),
            "size_px": source.size_px,
            "source_path": str(Path(source.name).resolve()) if is_on_disk else None,
            "problem": source.cut_short,
            **findings,
            **self._notes,
        }

    def _save_scene(self, again: bool = False) -> None:
        """Writes calibration.toml and scene.jpg, each as soon as it is known."""
        folder = self.folder
        if not folder or (not again and {"calibration.toml", "scene.jpg"} <= set(folder.files)):
            return
        ground, background = self.pipeline.inspect(_scene)
        size_px = self.source.size_px
        is_blurred = self.pipeline.settings.overlay.blur  # someone still is part of the background
        if ground and (again or "calibration.toml" not in folder.files):
            ground = replace(ground, picture=None) if is_blurred else ground
            folder.save("calibration.toml", calibration_text(ground.for_frame(size_px)).encode())
        if background is not None and (again or "scene.jpg" not in folder.files):
            background = cv2.resize(background, size_px)
            if is_blurred:
                background = pixelated(background)
            folder.save("scene.jpg", cv2.imencode(".jpg", background)[1].tobytes())


def _video_name(segment: int) -> str:
    return "annotated.mp4" if segment == 1 else f"annotated-{segment:05}.mp4"


def _scene(pipeline: Pipeline) -> tuple[GroundPlane | None, np.ndarray | None]:
    return pipeline.ground, pipeline.scene.background_image()
