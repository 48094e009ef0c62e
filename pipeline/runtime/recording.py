"""Keeps a run's tables and its summary in step on disk, however the run ends."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from pipeline.core.types import Event, Result
from pipeline.errors import StridecastError
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.sinks.tables import TableSink

Summarise = Callable[[bool], dict[str, Any]]  # the summary so far, given whether it is complete
_SAVE_INTERVAL_S = 0.9  # just before the tables would write themselves, without the summary


@contextmanager
def recording(
    folder: RunFolder,
    summarise: Summarise,
    mixtures: bool,
    tracks: bool = True,
    live: bool = False,
) -> Iterator["SummarisedTables"]:
    """Holds the folder for the block, which ends with `folder.finish` or the sink's `save`."""
    folder.begin(summarise(False), live)
    try:
        tables = SummarisedTables(folder, summarise, TableSink(folder, mixtures, tracks))
        try:
            yield tables
        except BaseException as error:
            with suppress(StridecastError):  # the first failure is the one to report
                tables.end()
            with suppress(StridecastError):
                tables.save(problem=str(error) if isinstance(error, StridecastError) else None)
            raise
    finally:
        folder.release()


class SummarisedTables(Sink):
    """Writes the tables and then their summary, after the first frame and then every second."""

    stage = TableSink.stage

    def __init__(self, folder: RunFolder, summarise: Summarise, tables: TableSink) -> None:
        self._folder = folder
        self._summarise = summarise
        self._tables = tables
        self._saved_s = -math.inf
        self._rows_were_lost = False

    def write(self, result: Result, image: np.ndarray) -> None:
        with self._noting_loss():
            self._tables.write(result, image)
        if time.monotonic() - self._saved_s > _SAVE_INTERVAL_S:
            self.save()

    def end(self, last_events: Sequence[Event] = ()) -> None:
        """Write out every row. No frame follows."""
        self._tables.add_events(last_events)
        with self._noting_loss():
            self._tables.close()

    def save(self, problem: str | None = None) -> dict[str, Any]:
        """Write out the rows so far, and a summary of them that says that it is incomplete."""
        summary = self._summarise(False)
        if problem:
            summary["problem"] = problem
        with self._noting_loss():
            self._tables.flush()
        if not self._rows_were_lost:  # or else the last summary is the one that fits the tables
            self._folder.summarise(summary)
        self._saved_s = time.monotonic()
        return summary

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            self._rows_were_lost = True
            raise
