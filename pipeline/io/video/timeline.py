"""How a video file keeps time: its rate and length, and seeking in it. Headers often mislead."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags

from pipeline import limits
from pipeline.errors import InputError
from pipeline.io.video.clock import Clock
from pipeline.io.video.container import Decoder, format_has, packet_stamp, video_stream
from pipeline.io.video.gaps import Gaps

TIME_TOLERANCE_S = 1e-3  # many formats round their stamps to milliseconds

_FIRST_FRAMES = 6  # enough for a median gap between frames
_RATE_AGREEMENT = (0.8, 1.25)  # a stated rate is believed within this ratio of the measured one
_STILL_FPS = 25.0  # for a file of one frame, where the rate does not matter

_MPEG_WRAP_S = 2**33 / 90_000  # MPEG's stamps have 33 bits, and start again after 26.5 hours

_MOST_SCANNED_BYTES = 1 << 30  # reading all of a larger file would delay the start
_LENGTH_AGREEMENT_S = 1.0  # a stated length further than this from the scanned one is wrong

# A file is cut short if it lacks more than both of these. Stated lengths are a little inexact.
_MOST_MISSING_S = 0.5
_MOST_MISSING_FRAMES = 3

# Formats without an index land anywhere, so the key frame that follows may be too late.
_SEEK_MARGINS_S = (0, 2, 10, 60)


def first_frames(container: InputContainer, name: str) -> list[av.VideoFrame]:
    """A few frames from the start, with the file's own stamps."""
    decoder = Decoder(container, video_stream(container, name))
    pictures = (frame for frame in decoder if isinstance(frame, av.VideoFrame))
    frames = list(islice(pictures, _FIRST_FRAMES))
    if not frames:
        raise InputError(
            f"{name} holds no frame that can be decoded; export it again from the recorder."
        )
    return frames


class Timeline:
    """A file's own clock, in seconds from its first frame.

    `head` is from `first_frames`. `fallback_fps` is used if the file has no believable rate.
    """

    def __init__(
        self,
        container: InputContainer,
        name: str,
        head: list[av.VideoFrame],
        fallback_fps: float | None,
    ) -> None:
        self._name = name
        stream = video_stream(container, name)
        stamped = head[0].pts is not None and not format_has(container, Flags.no_timestamps)
        fps = _believable_fps(stream, head, stamped)
        if fps is None and not fallback_fps and len(head) > 1:
            raise InputError(f"{name} states no believable frame rate; give it with --fps.")
        self.fps = fps or fallback_fps or _STILL_FPS
        self.has_stamps = stamped and fps is not None
        self._origin_s = head[0].time if stamped else 0.0
        self._may_be_spliced = format_has(container, Flags.ts_discont)
        self.seekable = self.has_stamps
        # 0 where it is unknown.
        self._stated_s = _stated_length_s(container, stream, self.fps) if self.has_stamps else 0.0
        self.length_s = self._stated_s
        self.gaps: Gaps | None = None  # known after `scan`
        self.can_scan = 0 < (container.size or 0) < _MOST_SCANNED_BYTES
        # Its stated length may span a restart of the clock, and a seek by time land anywhere.
        self.is_doubtful = self._may_be_spliced or not self.has_stamps

    def scan(self, container: InputContainer) -> None:
        """Find the length and the gaps from a newly opened container, without decoding."""
        clock = self.clock()
        times_s = []
        spans_s = []
        for _, time_s, gap_s in clock.timed(self._packet_stamps(container)):
            times_s.append(time_s)
            if gap_s:
                spans_s.append((time_s - gap_s, time_s))
        self.gaps = Gaps(spans_s)
        if not times_s:
            return
        scanned_s = times_s[-1] - times_s[0] + 1 / self.fps
        if self.is_doubtful:
            self.seekable &= abs(scanned_s - self._stated_s) < _LENGTH_AGREEMENT_S
        # A corrupt stamp makes a header state a length that is far too great.
        if self.is_doubtful or scanned_s < self._stated_s - clock.least_gap_s:
            self.length_s = scanned_s
        if spans_s:  # a stated rate may be the mean over the gaps too
            steps_s = np.diff(times_s)
            usual_s = steps_s[steps_s <= clock.least_gap_s]
            self.fps = round(float(1 / usual_s.mean()), 3) if len(usual_s) else self.fps

    def clock(self) -> Clock:
        """A new clock, for decoding from anywhere in the file."""
        wrap_s = _MPEG_WRAP_S if self._may_be_spliced else None
        return Clock(1 / self.fps, self._origin_s, wrap_s)

    def seek(self, container: InputContainer, time_s: float) -> float:
        """Go to the key frame at or before a time, and return its time; -inf where that fails."""
        stream = video_stream(container, self._name)
        if not self.seekable or not stream.time_base:
            return -math.inf
        gaps = self.gaps or Gaps()
        for margin_s in _SEEK_MARGINS_S:
            target_s = min(time_s, gaps.time_s(gaps.recorded_s(time_s) - margin_s))
            target = int((self._origin_s + max(0, target_s)) / stream.time_base)
            stamp = _seek_to_key_frame(container, stream, target)
            if stamp is not None:
                key_frame_s = float(stamp * stream.time_base) - self._origin_s
                if key_frame_s <= time_s + TIME_TOLERANCE_S:
                    return key_frame_s
        return -math.inf

    def ends_early(self, end_stamp_s: float) -> bool:
        """Whether packets that end at this stamp fall short of the stated length."""
        if not self.has_stamps or not self._stated_s or self._may_be_spliced:
            return False
        missing_s = self._stated_s - (end_stamp_s - self._origin_s)
        return missing_s > max(_MOST_MISSING_S, _MOST_MISSING_FRAMES / self.fps)

    def _packet_stamps(self, container: InputContainer) -> Iterator[tuple[None, float | None]]:
        """When each frame is decoded. Unlike the times at which they are shown, these rise."""
        stream = video_stream(container, self._name)
        unit_s = float(stream.time_base or 0) if self.has_stamps else 0.0
        with suppress(av.FFmpegError):
            for packet in container.demux(stream):
                if packet.size and not unit_s:
                    yield None, None
                elif packet.size and packet.dts is not None:
                    yield None, packet.dts * unit_s


def _believable_fps(
    stream: av.VideoStream, head: list[av.VideoFrame], stamped: bool
) -> float | None:
    """The stated rate if the first frames bear it out, or else the rate that they show."""
    stated = float((stream.average_rate if stamped else stream.codec_context.framerate) or 0)
    candidates = [stated]
    gaps_s = np.diff(sorted({frame.time for frame in head if frame.pts is not None}))
    if stamped and len(gaps_s):
        measured = float(1 / np.median(gaps_s))
        agree = _RATE_AGREEMENT[0] < stated / measured < _RATE_AGREEMENT[1]
        candidates = [stated, measured] if agree else [measured]
    lowest, highest = limits.FPS_RANGE
    return next((fps for fps in candidates if lowest <= fps < highest), None)


def _stated_length_s(container: InputContainer, stream: av.VideoStream, fps: float) -> float:
    if stream.duration and stream.time_base:
        length_s = float(stream.duration * stream.time_base)
    else:
        length_s = (container.duration or 0) / av.time_base
    if container.format.name == "avi":
        # An AVI's header counts the frames that it should hold, even when it was cut.
        return max(length_s, stream.frames / fps)
    return length_s


def _seek_to_key_frame(
    container: InputContainer, stream: av.VideoStream, target: int
) -> int | None:
    """Seek to a stamp, and return that of the first key frame from there, if any."""
    try:
        container.seek(target, stream=stream)
        key_frame = next(packet for packet in container.demux(stream) if packet.is_keyframe)
        stamp = packet_stamp(key_frame)
        container.seek(target, stream=stream)
    except (av.FFmpegError, StopIteration):
        return None
    return stamp
