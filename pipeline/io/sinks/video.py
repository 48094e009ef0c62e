"""The annotated video: H.264 in MP4, with each frame at its own time.

If the run is killed, the file plays up to its last second.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from pipeline.core.files import writing
from pipeline.core.settings import OutputSettings
from pipeline.core.types import Result
from pipeline.errors import OutputError
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.sound import SoundTrack

_PTS_PER_S = 90_000  # MPEG's clock, in which the usual frame intervals are whole numbers
_TIME_BASE = Fraction(1, _PTS_PER_S)
# Written as fragments, which need no closing index, and turned into an ordinary MP4 on closing.
_MP4_OPTIONS = {
    "movflags": "hybrid_fragmented+frag_keyframe",
    "frag_duration": "1000000",  # microseconds
    "flush_packets": "1",
}
_X264_OPTIONS = {
    "preset": "ultrafast",
    "tune": "zerolatency",
    "x264-params": "chroma-qp-offset=-4",  # finer colour keeps the overlay from leaving specks
}
_X264_THREADS = 3  # frames in flight, so that handing one over seldom waits
_KEY_FRAME_INTERVAL_S = 4  # bounds how long a speck lasts, and how far a player decodes to seek
# MP4 cannot hold a frame of 2**31 ticks, or 6.6 hours, so a gap is cut into pieces. The last one
# may be twice this long.
_GAP_PIECE_S = 3 * 3600
_NTSC_DENOMINATOR = 1001  # so that 29.97 is stored as 30000/1001

# FFmpeg's codes. OpenCV converts to YUV with BT.601's matrix, in the limited range.
_BT601 = 6
_BT709 = 1
_LIMITED_RANGE = 1


class VideoSink(Sink):
    """Writes one video or, if `segmented`, a new one every `settings.segment_s`.

    `path_of` gives the file for a segment, numbered from 1. `sound` is a source's queue of sound.
    """

    stage = "encode"
    wants_image = True

    def __init__(
        self,
        path_of: Callable[[int], Path],
        fps: float,
        settings: OutputSettings,
        segmented: bool = False,
        sound: deque[av.AudioFrame] | None = None,
    ) -> None:
        self._path_of = path_of
        self._fps = fps
        self._settings = settings
        self._segment_s = settings.segment_s if segmented else math.inf
        self._sound = sound
        self._segment: _Segment | None = None
        self._segments = 0

    def write(self, result: Result, image: np.ndarray) -> None:
        frame = result.frame
        if self._segment and frame.time_s - self._segment.start_s >= self._segment_s:
            self.close()
        if not self._segment:
            self._segments += 1
            path = self._path_of(self._segments)
            start_s = 0.0 if frame.after_gap else frame.time_s  # --start may be in a gap
            self._segment = _Segment(
                path, start_s, self._fps, frame.size_px, self._settings, self._sound
            )
        if frame.after_gap:
            self._segment.bridge_gap(frame.time_s, np.zeros_like(image))
        self._segment.write(frame.time_s, image)

    def close(self) -> None:
        segment = self._segment
        self._segment = None  # first, so that a segment which fails to close is not closed again
        if segment:
            segment.close()


class _Segment:
    """One MP4 file."""

    def __init__(
        self,
        path: Path,
        start_s: float,
        fps: float,
        size_px: tuple[int, int],
        settings: OutputSettings,
        sound: deque[av.AudioFrame] | None,
    ) -> None:
        self.start_s = start_s
        self._path = path
        self._last_pts = -1
        self._held: av.Packet | None = None  # until the next one tells how long it lasts
        self._interval_pts = round(1 / fps / _TIME_BASE)
        width_px, height_px = size_px
        self._scale = min(1, (settings.max_height_px or height_px) / height_px)
        self._size_px = _even(width_px * self._scale), _even(height_px * self._scale)
        with self._errors():
            self._container = av.open(f"file:{path}", "w", "mp4", container_options=_MP4_OPTIONS)
            self._stream = self._add_video_stream(fps, settings.qp)
            self._sound = None if sound is None else SoundTrack(self._container, sound)

    def bridge_gap(self, end_s: float, black: np.ndarray) -> None:
        """Write the few pictures without which a gap would not keep its length."""
        if self._last_pts < 0:
            self.write(self.start_s, black)
        last_s = self.start_s + self._last_pts / _PTS_PER_S
        # The last piece is the longest, so that no black picture comes just before a real one.
        for piece in range(1, int((end_s - last_s) / _GAP_PIECE_S)):
            self.write(last_s + piece * _GAP_PIECE_S, black)

    def write(self, time_s: float, image: np.ndarray) -> None:
        planes: np.ndarray = cv2.cvtColor(self._to_size(image), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        pts = max(round((time_s - self.start_s) / _TIME_BASE), self._last_pts + 1)
        frame.pts = pts
        frame.time_base = _TIME_BASE
        if self._last_pts >= 0:
            # The last frame is taken to last as long as the one before it, up to a second.
            self._interval_pts = min(pts - self._last_pts, _PTS_PER_S)
        self._last_pts = pts
        with self._errors():
            self._encode(frame)

    def close(self) -> None:
        with self._errors():
            try:
                self._encode(None)
                if self._sound:
                    self._sound.finish()
            finally:
                self._container.close()

    def _add_video_stream(self, fps: float, qp: int) -> av.VideoStream:
        # A fixed quantiser spares x264 the analysis for rate control, which is a third of its time.
        options = _X264_OPTIONS | {"qp": str(qp)}
        rate = Fraction(fps).limit_denominator(_NTSC_DENOMINATOR)
        stream = self._container.add_stream("libx264", rate, options)
        stream.width, stream.height = self._size_px
        stream.pix_fmt = "yuv420p"
        stream.time_base = _TIME_BASE
        codec = stream.codec_context
        codec.time_base = _TIME_BASE
        codec.gop_size = round(_KEY_FRAME_INTERVAL_S * fps)
        codec.thread_count = _X264_THREADS
        codec.thread_type = "FRAME"
        codec.colorspace = _BT601
        codec.color_primaries = _BT709
        codec.color_trc = _BT709
        codec.color_range = _LIMITED_RANGE
        return stream

    def _to_size(self, image: np.ndarray) -> np.ndarray:
        if self._scale < 1:
            return cv2.resize(image, self._size_px, interpolation=cv2.INTER_AREA)
        height_px, width_px = image.shape[:2]
        if (width_px, height_px) == self._size_px:
            return image
        return cv2.copyMakeBorder(image, 0, height_px % 2, 0, width_px % 2, cv2.BORDER_REPLICATE)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        """Write a picture, or with None all that the encoder holds."""
        for packet in self._stream.encode(frame):
            self._mux_held(end_pts=packet.pts or 0)
            self._held = packet
        if frame is None:
            self._mux_held(end_pts=self._last_pts + self._interval_pts)

    def _mux_held(self, end_pts: int) -> None:
        """Write the held picture, and the sound until its end.

        A fragment starts where the last one ended, so a wrong length would move the next frame.
        """
        packet = self._held
        self._held = None
        if packet is None:
            return
        start_pts = packet.pts or 0
        packet.duration = end_pts - start_pts
        self._container.mux_one(packet)
        if self._sound:
            if end_pts - start_pts > _GAP_PIECE_S * _PTS_PER_S / 2:
                self._sound.divide_silence(start_pts / _PTS_PER_S)
            self._sound.write_until(end_pts * _TIME_BASE)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with writing(self._path):
                yield
        except av.FFmpegError as error:
            raise OutputError(
                f"{self._path} cannot be written ({error.strerror}); "
                "check the disk, or run with --no-video."
            ) from None


def _even(side_px: float) -> int:
    """H.264 in 4:2:0 needs even sides."""
    return 2 * math.ceil(round(side_px) / 2)
