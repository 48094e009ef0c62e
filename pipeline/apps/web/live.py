"""The live page and the JSON stream.

The pipeline's thread only leaves a snapshot here, and viewers fetch the newest at their own pace.
Their changes go the other way through the pipeline's queue.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np
import tomli_w
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from pipeline.apps.web.server import Listener, json_body, json_bytes, json_response
from pipeline.apps.web.snapshot import Snapshot
from pipeline.chain import Pipeline
from pipeline.core.settings import Shape
from pipeline.core.types import Event, Result
from pipeline.geometry.motion import carried
from pipeline.io.sinks.base import Sink
from pipeline.runtime.run import Run

_POLL_S = 0.008  # a quarter of a frame at 30 fps
_LONGEST_WAIT_S = 2.0  # for a new frame; then the request is answered with what there is
_CHANGE_WAIT_S = 1.0  # for a change to be applied; a paused run applies it later
_EVENTS_KEPT = 10_000  # how far a subscriber may fall behind and lose none
_FPS_WINDOW_FRAMES = 40


class LivePage(Sink):
    """Serves a run on `listener`, from when it is made until it is closed."""

    stage = "web"
    wants_image = True

    def __init__(self, run: Run, listener: Listener) -> None:
        assert isinstance(run.pipeline, Pipeline), "a watched pipeline runs in this process"
        self._pipeline = run.pipeline
        self._source = run.source
        self._ended = False
        self._newest: Snapshot | None = None
        self._newest_tick: Snapshot | None = None
        self._scores: dict[str, Any] | None = None
        self._events: deque[tuple[int, Event]] = deque(maxlen=_EVENTS_KEPT)  # numbered from 1
        self._frame_times_s: deque[float] = deque(maxlen=_FPS_WINDOW_FRAMES)
        routes = [
            Route("/frame.jpg", self._frame),
            Route("/status", self._status),
            Route("/stream", self._stream),
            Route("/settings", self._change_settings, methods=["POST"]),
            Route("/zones.toml", self._zones),
        ]
        self._stack = ExitStack()
        self._stack.enter_context(listener.serving("live.html", routes))

    def write(self, result: Result, image: np.ndarray) -> None:
        """Runs on the pipeline's thread, the only one that may read the stages' state."""
        pipeline = self._pipeline
        for event in result.events:
            self._events.append((self._event_count() + 1, event))
        if result.is_tick:  # the scores change at no other time
            self._scores = pipeline.inspect(lambda stages: stages.forecaster.scores())
        now_s = time.time()
        self._frame_times_s.append(now_s)
        fps = (len(self._frame_times_s) - 1) / max(now_s - self._frame_times_s[0], 1e-3)
        self._newest = Snapshot(
            result, image, pipeline.overlay.shapes_m, pipeline.ground, self._scores, fps, now_s
        )
        if result.is_tick:
            self._newest_tick = self._newest

    def close(self) -> None:
        self._ended = True
        self._stack.close()

    def _event_count(self) -> int:
        return self._events[-1][0] if self._events else 0

    # Everything below runs on the web thread.

    async def _wait_until(
        self, condition: Callable[[], bool], longest_s: float = _LONGEST_WAIT_S
    ) -> None:
        give_up_s = time.monotonic() + longest_s
        while not (condition() or self._ended or time.monotonic() > give_up_s):
            await asyncio.sleep(_POLL_S)

    async def _frame(self, request: Request) -> Response:
        """The newest frame, after waiting for one other than number `?after=`."""
        seen = request.query_params.get("after")

        def is_new() -> bool:
            return self._newest is not None and str(self._newest.result.frame.number) != seen

        await self._wait_until(is_new)
        snapshot = self._newest
        if snapshot is None:
            return Response(status_code=204)
        headers = {"x-frame": str(snapshot.result.frame.number)}
        return Response(snapshot.jpeg, media_type="image/jpeg", headers=headers)

    async def _stream(self, request: Request) -> Response:
        return StreamingResponse(self._messages(), media_type="text/event-stream")

    async def _messages(self) -> AsyncIterator[bytes]:
        """A slow subscriber skips ticks, but gets every event."""
        sent: Snapshot | None = None
        events_sent = self._event_count()

        def has_new_tick() -> bool:
            return self._newest_tick is not sent

        while not self._ended:
            await self._wait_until(has_new_tick)
            newest = self._newest_tick
            if newest and newest is not sent:
                sent = newest
                yield newest.tick_message
            for number, event in self._events_after(events_sent):
                events_sent = number
                yield b"event: %s\ndata: %s\n\n" % (event.kind.encode(), json_bytes(asdict(event)))

    def _events_after(self, count: int) -> list[tuple[int, Event]]:
        if self._event_count() <= count:
            return []
        events = list(self._events)  # copied in one step, because the pipeline appends to it
        return [(number, event) for number, event in events if number > count]

    async def _status(self, request: Request) -> Response:
        source = self._source
        status: dict[str, Any] = {
            "source": source.name,
            "size_px": source.size_px,
            "settings": self._settings("overlay", "zones", "lines"),
            "state": "starting",
        }
        snapshot = self._newest
        if snapshot:
            status |= snapshot.status(source.is_live)
            status["dropped"] = source.dropped_frames
        return json_response(status)

    async def _change_settings(self, request: Request) -> Response:
        applied = self._pipeline.request_change(self._in_first_view(await json_body(request)))
        # So that the next /status shows it. If the wait runs out, the change stays queued.
        await self._wait_until(applied.done, _CHANGE_WAIT_S)
        if applied.done():
            applied.result()  # raises if it clashed with a change that was queued before it
        return json_response({})

    def _in_first_view(self, changes: dict[str, Any]) -> dict[str, Any]:
        """A new shape was drawn on the picture as it is now, which may have been knocked aside."""
        motion = self._newest.result.sight.to_first_view if self._newest else None
        if motion is None:
            return changes
        settings = self._pipeline.settings
        wanted = settings.changed(changes, "Not changed")

        def moved(shape: Shape) -> dict[str, Any]:
            values = shape.model_dump()
            if shape.points_px and shape not in settings.shapes:
                values["points_px"] = carried(np.array(shape.points_px), motion).round(1).tolist()
            return values

        kinds = changes.keys() & {"zones", "lines"}
        return changes | {kind: [moved(shape) for shape in getattr(wanted, kind)] for kind in kinds}

    async def _zones(self, request: Request) -> Response:
        shapes = self._settings("format_version", "zones", "lines")
        return Response(tomli_w.dumps(shapes), media_type="application/toml")

    def _settings(self, *names: str) -> dict[str, Any]:
        # Settings are frozen, and the pipeline replaces them whole, so any thread may read them.
        return self._pipeline.settings.model_dump(include=set(names), exclude_none=True)
