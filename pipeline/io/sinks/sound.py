"""The annotated video's sound track."""

import math
from collections import deque
from contextlib import suppress
from fractions import Fraction

import av
import av.filter
import numpy as np
from av.container import OutputContainer

_RATE_HZ = 48_000  # the usual rate for sound in video
# Starting the sound this late keeps its first packet, and so the video, at time 0.
_AAC_DELAY_SAMPLES = 1024
_AAC_FRAME_SAMPLES = 1024
_LONGEST_FILLED_S = 10.0  # a longer silence is left out, since encoding hours of it takes minutes


class SoundTrack:
    """Encodes a source's queue of sound as stereo AAC, in step with the pictures."""

    def __init__(self, container: OutputContainer, queue: deque[av.AudioFrame]) -> None:
        self._container = container
        self._queue = queue
        self._stream = container.add_stream("aac", _RATE_HZ, layout="stereo")
        self._resampler: av.filter.Graph | None = None
        self._first_format: tuple[str, str, int] | None = None
        self._written_s = 0.0  # the start of the latest sound

    def write_until(self, time_s: Fraction) -> None:
        """Encode all the queued sound that starts before this time."""
        queue = self._queue
        while queue:
            next_s = queue[0].time or 0
            if next_s < time_s:
                self._write(queue.popleft())
            elif len(queue) > 1 and (queue[1].time or 0) < next_s - _LONGEST_FILLED_S:
                queue.popleft()  # its stamp is corrupt, and it would hold up all that follows
            else:
                return

    def divide_silence(self, time_s: float) -> None:
        """Write a moment of it, since MP4 cannot leave out more than 12 hours in one piece."""
        if time_s - self._written_s < _LONGEST_FILLED_S:
            return
        samples = np.zeros((2, _AAC_FRAME_SAMPLES), np.float32)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
        frame.sample_rate = _RATE_HZ
        frame.time_base = Fraction(1, _RATE_HZ)
        frame.pts = round(time_s * _RATE_HZ)
        self._encode(frame)

    def finish(self) -> None:
        """Write what the encoder still holds."""
        self._container.mux(self._stream.encode(None))

    def _write(self, frame: av.AudioFrame) -> None:
        frame_format = frame.format.name, frame.layout.name, frame.sample_rate
        self._first_format = self._first_format or frame_format
        time_s = frame.time or 0.0
        if time_s < 0 or frame_format != self._first_format:
            return
        if time_s - self._written_s > _LONGEST_FILLED_S:
            self._resampler = _resampler_for(frame, time_s)
        elif self._resampler is None:
            self._resampler = _resampler_for(frame, _AAC_DELAY_SAMPLES / _RATE_HZ)
        self._written_s = max(self._written_s, time_s)
        self._resampler.push(frame)
        with suppress(BlockingIOError):  # which says that no more is ready
            while True:
                resampled = self._resampler.pull()
                assert isinstance(resampled, av.AudioFrame)
                self._encode(resampled)

    def _encode(self, frame: av.AudioFrame) -> None:
        self._container.mux(self._stream.encode(frame))


def _resampler_for(first: av.AudioFrame, start_s: float) -> av.filter.Graph:
    graph = av.filter.Graph()
    inlet = graph.add_abuffer(
        format=first.format,
        layout=first.layout,
        sample_rate=first.sample_rate,
        time_base=first.time_base,
    )
    first_pts = math.ceil(start_s * first.sample_rate)
    # `async` fills gaps with silence and trims overlaps, which is what keeps the sound in step.
    resample = graph.add("aresample", f"{_RATE_HZ}:async=1:first_pts={first_pts}")
    to_stereo = graph.add("aformat", "sample_fmts=fltp:channel_layouts=stereo")
    graph.link_nodes(inlet, resample, to_stereo, graph.add("abuffersink")).configure()
    return graph
