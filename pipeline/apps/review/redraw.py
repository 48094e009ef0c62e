"""Draws a finished run again. The tracks are read back, and the forecasts follow from them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.apps.review.finished import FinishedRun
from pipeline.chain import Pipeline
from pipeline.core.columns import runs_of
from pipeline.core.settings import GroundSettings, Settings
from pipeline.core.types import Detections, Frame, Tracks
from pipeline.detection.stored import StoredDetector
from pipeline.errors import InputError
from pipeline.geometry import boxes
from pipeline.io.sinks.video import VideoSink
from pipeline.io.video.opening import open_source
from pipeline.io.video.source import Source
from pipeline.tracking.stored import StoredTracker


class Redrawing:
    """`source` is the run's recording, if it has moved."""

    def __init__(self, run: FinishedRun, settings: Settings, source: str | None = None) -> None:
        self._run = run
        self._source = _recording_of(run, source)
        self._number = 0  # of the frame being stepped
        rows = run.tracks
        self._everyone = Detections.from_boxes(boxes.from_xywh(rows.xywh_px), np.ones(len(rows)))
        # The scene is told where people were, so that it follows the drift as it did in the run.
        by_frame = {
            int(rows.frames[moment.start]): self._everyone.take(moment)
            for moment in runs_of(rows.frames)
        }
        self._pipeline = Pipeline(
            # The run's own calibration is in its folder, and the original may be gone.
            settings.model_copy(update={"ground": GroundSettings(check=False)}),
            # Blurring must also hide those who had no track, so it detects again.
            detector=None if settings.overlay.blur else StoredDetector(by_frame),
            tracker=StoredTracker(self._tracks_at),
            ground=run.ground,
        )

    def write(self, path: Path) -> None:
        """Write an MP4 file."""
        pipeline = self._pipeline
        settings = pipeline.settings
        source = self._source
        pipeline.survey(source)
        if settings.output.sound and not settings.overlay.blur:
            source.keep_sound()
        with VideoSink(lambda _: path, source.fps, settings.output, sound=source.sound) as sink:
            for result in pipeline.stream(self._frames()):
                tracks = result.tracks
                if result.ground:  # from above, the feet are not at the bottom of the box
                    foot_px = result.ground.to_pixels(tracks.xy_m)
                    foot_px = np.where(np.isnan(foot_px), tracks.foot_px, foot_px)
                    result = replace(result, tracks=replace(tracks, foot_px=foot_px))
                sink.write(result, pipeline.draw(result, in_place=True))

    def _frames(self) -> Iterator[Frame]:
        summary = self._run.summary
        for frame in self._source:
            if frame.number > summary["frames"] and not summary["complete"]:
                return
            self._number = frame.number
            yield frame

    def _tracks_at(self, time_s: float) -> Tracks:
        """By the frame's number, because a live run's clock is not that of its recording."""
        rows = self._run.tracks
        now = slice(*rows.frames.searchsorted([self._number, self._number + 1]))
        found = self._everyone.take(now)
        return Tracks(
            ids=rows.ids[now],
            xyxy_px=found.xyxy_px,
            scores=rows.scores[now],
            foot_px=found.foot_px,
            stature_px=found.stature_px,
            xy_m=rows.xy_m[now],
            velocity_mps=rows.velocity_mps[now],
        )


def _recording_of(run: FinishedRun, address: str | None) -> Source:
    address = address or run.summary.get("source_path")
    if not address:
        raise InputError(
            f"{run.path} was not made from a recording on disk, so there is nothing to draw on; "
            "give the clip with --source."
        )
    source = open_source(address, run.settings.source)
    size_px = run.summary.get("size_px") or source.size_px
    if source.is_live or tuple(size_px) != source.size_px:
        raise InputError(
            f"{source.name} is not the recording of this run: its frames differ; "
            "give that one with --source."
        )
    return source
