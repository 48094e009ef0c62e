"""The chain in two processes, each clear of the other's lock on Python.

The second process steps each frame as far as tracks in metres. A pipeline in the first one adds
the forecasts and zones. With decoding and drawing, that evens the load.
"""

import math
import mmap
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Self

import cv2
import numpy as np

from pipeline.chain import Answer, Pipeline
from pipeline.core.settings import GroundSettings, Settings
from pipeline.core.timing import Stopwatch
from pipeline.core.types import NO_IMAGE, Event, Frame, Result
from pipeline.detection.schedule import Schedule
from pipeline.detection.stored import StoredDetector
from pipeline.errors import StridecastError
from pipeline.forecasting.registry import load_forecaster
from pipeline.geometry.plane import GroundPlane
from pipeline.io.video.source import Source
from pipeline.overlay.overlay import Overlay
from pipeline.runtime.summary import Progress, forecast_findings, progress_of

# A call costs as much as a light step, so small frames travel several at a time.
_MOST_FRAMES_PER_CALL = 4
_PIXELS_PER_CALL = 4_000_000
_CALLS_UNDER_WAY = 4  # enough that a slow step or a slow picture keeps nobody waiting

_Stepped = tuple[list[Result], Progress]


@dataclass
class _Worker:
    """What the second process inherits. `images` is shared memory: [calls, frames, H, W, 3]."""

    settings: Settings
    source: Source
    images: np.ndarray

    @cached_property
    def pipeline(self) -> Pipeline:
        never_asked = load_forecaster("constant-velocity")  # the quickest to load
        pipeline = Pipeline(self.settings, forecaster=never_asked)
        pipeline.anticipates = False
        return pipeline


_worker: _Worker  # set only in the second process


class SeparatePipeline:
    """Offers what a `Run` asks of a `Pipeline`, for one recording.

    It forks, so make it before any thread or network exists.
    """

    def __init__(self, settings: Settings, source: Source) -> None:
        self.settings = settings
        self.stopwatch = Stopwatch()
        self._overlay = Overlay(settings.overlay)
        width, height = source.size_px
        frames_per_call = min(max(1, _PIXELS_PER_CALL // (width * height)), _MOST_FRAMES_PER_CALL)
        shape = _CALLS_UNDER_WAY, frames_per_call, height, width, 3
        self._images: np.ndarray = np.ndarray(shape, np.uint8, mmap.mmap(-1, math.prod(shape)))
        self._process = ProcessPoolExecutor(
            max_workers=1,
            mp_context=multiprocessing.get_context("fork"),
            initializer=_start,
            initargs=(_Worker(settings, source, self._images),),
        )
        self._process.submit(_ask, _ground)  # forks now, and loads the detector meanwhile
        self._progress: Progress | None = None  # as of the last frames that came back

    @cached_property
    def _rest_of_chain(self) -> Pipeline:
        no_calibration = self.settings.model_copy(update={"ground": GroundSettings()})
        return Pipeline(no_calibration, detector=StoredDetector())

    def check(self, source: Source) -> None:
        """As `Pipeline.check`. Bad weights are refused here too."""
        self._rest_of_chain.check(source)
        self.inspect(_check)

    def survey(self, source: Source) -> None:
        """As `Pipeline.survey`."""
        self.inspect(_survey)

    def inspect(self, question: Callable[[Pipeline], Answer]) -> Answer:
        """As `Pipeline.inspect`. The question is a module's function, so that it can be sent."""
        with _reporting_death():
            return self._process.submit(_ask, question).result()

    def stream(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """As `Pipeline.stream`."""
        remaining = iter(frames)
        schedule = self.inspect(_schedule)  # a copy, which keeps in step with the other
        under_way: deque[tuple[list[Frame], Future[_Stepped]]] = deque()
        with _reporting_death():
            for slot in cycle(range(_CALLS_UNDER_WAY)):
                batch = list(islice(remaining, self._images.shape[1]))
                if batch:
                    under_way.append((batch, self._send(slot, batch, schedule)))
                if not under_way:
                    return
                if len(under_way) == _CALLS_UNDER_WAY or not batch:
                    sent, answer = under_way.popleft()
                    results, self._progress = answer.result()
                    for frame, result in zip(sent, results, strict=True):
                        yield self._rest_of_chain.anticipate(replace(result, frame=frame))

    def draw(self, result: Result, in_place: bool = False) -> np.ndarray:
        """As `Pipeline.draw`, in this process."""
        with self.stopwatch("draw"):
            return self._overlay.draw(result, in_place)

    def progress(self) -> Progress:
        """What `progress_of` gives for a `Pipeline`, from both processes."""
        findings, stage_s = self._progress or self.inspect(progress_of)
        stage_s = stage_s | self.stopwatch.seconds()
        stage_s |= self._rest_of_chain.stopwatch.seconds()
        return findings | forecast_findings(self._rest_of_chain), stage_s

    def finish(self) -> tuple[Event, ...]:
        """As `Pipeline.finish`."""
        return self._rest_of_chain.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.shutdown(cancel_futures=True)

    def _send(self, slot: int, batch: list[Frame], schedule: Schedule) -> Future[_Stepped]:
        for shared, frame in zip(self._images[slot], batch, strict=False):
            if schedule.is_due(frame.time_s):  # of the other pictures, only the size is read
                shared[:] = frame.image
        return self._process.submit(_step, slot, [replace(each, image=NO_IMAGE) for each in batch])


@contextmanager
def _reporting_death() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise StridecastError(
            "The process that detects and tracks has ended; "
            "check that the machine has memory to spare."
        ) from None


# The rest runs in the second process.


def _start(worker: _Worker) -> None:
    global _worker
    _worker = worker
    for number in (signal.SIGINT, signal.SIGTERM):  # the run decides when to stop
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A run that is killed must leave no process behind."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _ask(question: Callable[[Pipeline], Answer]) -> Answer:
    return question(_worker.pipeline)


def _ground(pipeline: Pipeline) -> GroundPlane | None:
    return pipeline.ground


def _schedule(pipeline: Pipeline) -> Schedule:
    return pipeline.schedule


def _check(pipeline: Pipeline) -> None:
    pipeline.check(_worker.source)


def _survey(pipeline: Pipeline) -> None:
    pipeline.survey(_worker.source)


def _step(slot: int, frames: list[Frame]) -> _Stepped:
    results = []
    for image, frame in zip(_worker.images[slot], frames, strict=False):
        result = _worker.pipeline.step(replace(frame, image=image))
        results.append(replace(result, frame=frame))  # the picture need not travel back
    return results, progress_of(_worker.pipeline)
