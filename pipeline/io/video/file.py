"""A recorded video file."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import av
from av.container import InputContainer

from pipeline.core.settings import SourceSettings
from pipeline.core.types import Frame
from pipeline.errors import InputError
from pipeline.io.video.container import Decoder, open_container, video_stream
from pipeline.io.video.pictures import (
    MICROSECOND,
    MOST_FPS_FOR_FIELDS,
    FrameConverter,
    check_size,
    deinterlaced,
)
from pipeline.io.video.sampling import Picture, Sampler
from pipeline.io.video.source import Source
from pipeline.io.video.timeline import TIME_TOLERANCE_S, Timeline, first_frames

_UNKNOWN_LENGTH_S = 30.0  # how much `sample` covers of a file whose length is unknown
_END_TOLERANCE_S = 1e-4  # keeps out the frame at exactly the duration asked for
_SAME_RATE_TOLERANCE = 0.002  # lets 29.97 pass for 30
# A run shares the cores with the other stages, so only frames this tall get decoding threads.
_THREADED_HEIGHT_PX = 1200
# About two minutes. Sound may go on through a gap of hours, which would not fit in memory.
_MOST_SOUNDS_PER_PICTURE = 6000


class FileSource(Source):
    """A video at an FFmpeg `url`. Each iteration starts again from `settings.start_s`."""

    def __init__(self, url: str, name: str, settings: SourceSettings) -> None:
        super().__init__()
        self.name = name
        self._url = url
        self._settings = settings
        self._closed = False
        with self._open() as container:
            stream = video_stream(container, name)
            # Refuse a huge frame before decoding it. Some headers give no size.
            check_size(name, stream.codec_context.width or 64, stream.codec_context.height or 64)
            head = first_frames(container, name)
            self._timeline = Timeline(container, name, head, settings.fps)
            self._has_sound = bool(container.streams.audio)
            self._pixel_aspect = settings.pixel_aspect or float(stream.sample_aspect_ratio or 1)
        self._first = head[0]
        self.size_px = self._converter().size_px
        is_cheap = url.startswith("file:")  # a file on a web server would be fetched twice
        if self._timeline.can_scan and (is_cheap or self._timeline.is_doubtful):
            with self._open() as container:
                self._timeline.scan(container)

        self.fps = settings.fps or self._timeline.fps
        self._time_scale = self._timeline.fps / self.fps  # real seconds in one of the file's
        if self._first.interlaced_frame and self._timeline.fps <= MOST_FPS_FOR_FIELDS:
            self.fps *= 2
        self.duration_s = self._duration_s()
        if self._timeline.gaps:
            self.gaps = self._timeline.gaps.on_clock(self._time_scale, settings.start_s)
            if self.duration_s and self.gaps.time_s(0) >= self.duration_s:
                raise self._nothing_recorded()

    def keep_sound(self) -> None:
        # On an overridden clock the sound would run at the wrong speed.
        if self._has_sound and abs(self._time_scale - 1) < _SAME_RATE_TOLERANCE:
            self.sound = deque()

    def close(self) -> None:
        self._closed = True

    def __iter__(self) -> Iterator[Frame]:
        self.dropped_frames = 0
        self.cut_short = None
        convert = self._converter()
        last_s = (self._settings.duration_s or math.inf) - _END_TOLERANCE_S
        zero_s = None
        number = 0
        with self._open() as container:
            decoder = self._run_decoder(container)
            for frame, time_s, gap_s in self._pictures_from(0.0, container, decoder):
                if time_s < -TIME_TOLERANCE_S:
                    continue
                after_gap = bool(gap_s) and time_s > TIME_TOLERANCE_S
                if zero_s is None:
                    # Counting from the first frame would lose the rest of a gap that holds --start.
                    zero_s = 0.0 if after_gap else time_s
                if self._closed:
                    return
                if time_s - zero_s > last_s:
                    break
                number += 1
                yield Frame(convert(frame), round(time_s - zero_s, 6), number, after_gap=after_gap)
            else:
                if decoder.ends_damaged or self._timeline.ends_early(decoder.end_stamp_s):
                    self.cut_short = f"{self.name} is cut short; everything before the cut is kept."
        if not number:
            raise self._nothing_recorded()

    def sample(
        self, stretches: int, length_s: float = 0.0, rate_hz: float = 5.0
    ) -> Iterator[tuple[int, Frame]]:
        convert = self._converter()
        # The second container looks ahead for key frames, and leaves the first where it is.
        with self._open() as container, self._open() as lookahead:
            sampler = Sampler(
                pictures_from=lambda time_s: self._pictures_from(time_s, container),
                key_frame_before=lambda time_s: self._seek(lookahead, time_s),
                span_s=self.duration_s or self._settings.duration_s or _UNKNOWN_LENGTH_S,
                fps=self.fps,
                gaps=self.gaps,
            )
            for stretch, number, picture in sampler.sample(stretches, length_s, rate_hz):
                yield stretch, Frame(convert(picture.frame), picture.time_s, number)

    def _nothing_recorded(self) -> InputError:
        return InputError(
            f"{self.name} has no frame in the time asked for; "
            "give another --start, or a longer --duration."
        )

    def _open(self) -> InputContainer:
        return open_container(self._url, self.name)

    def _converter(self) -> FrameConverter:
        return FrameConverter(self.name, self._first, self._pixel_aspect)

    def _duration_s(self) -> float | None:
        if not self._timeline.length_s:
            return None
        length_s = self._timeline.length_s * self._time_scale
        if self._settings.start_s >= length_s:
            raise InputError(
                f"{self.name} lasts {length_s:.1f} s, so --start is past its end; "
                "give an earlier time."
            )
        return min(length_s - self._settings.start_s, self._settings.duration_s or math.inf)

    def _run_decoder(self, container: InputContainer) -> Decoder:
        def count_dropped_frame() -> None:
            self.dropped_frames += 1

        stream = video_stream(container, self.name)
        threads = 1 if stream.codec_context.height < _THREADED_HEIGHT_PX else 0
        return Decoder(container, stream, threads, self.sound is not None, count_dropped_frame)

    def _seek(self, container: InputContainer, time_s: float) -> float:
        """`Timeline.seek`, in real seconds from `start_s`."""
        start_s = self._settings.start_s
        key_frame_s = self._timeline.seek(container, (start_s + time_s) / self._time_scale)
        return key_frame_s * self._time_scale - start_s

    def _pictures_from(
        self, time_s: float, container: InputContainer, decoder: Decoder | None = None
    ) -> Iterator[Picture]:
        """From some moment at or before `time_s`."""
        start_s = self._settings.start_s
        must_seek = start_s + time_s > 0 and self._timeline.seekable
        if must_seek and self._seek(container, time_s) == -math.inf:
            container.seek(0)
        decoder = decoder or Decoder(container, video_stream(container, self.name))
        # Each part between gaps is deinterlaced alone, or a field would be put halfway across.
        for (_, gap_s), part in groupby(self._restamped(decoder), key=itemgetter(0)):
            for frame in deinterlaced(map(itemgetter(1), part), self._timeline.fps):
                real_s = frame.time * self._time_scale - start_s
                yield Picture(frame, real_s, gap_s * self._time_scale)
                gap_s = 0.0

    def _restamped(self, decoder: Decoder) -> Iterator[tuple[tuple[float, float], av.VideoFrame]]:
        """Pictures stamped on the file's steady clock. Any sound goes to `self.sound`.

        Each comes after the end and the length of the latest gap.
        """
        clock = self._timeline.clock()
        file_fps = self._timeline.fps
        latest_gap = 0.0, 0.0
        index = None
        offset_s = clock.offset_s or 0.0
        sounds: deque[av.AudioFrame] = deque(maxlen=_MOST_SOUNDS_PER_PICTURE)
        for (frame, earlier_sounds), time_s, gap_s in clock.timed(self._stamped(decoder, sounds)):
            self._keep_sound(earlier_sounds, offset_s)
            offset_s = clock.offset_s or 0.0
            if self._settings.fps:
                # The stamps are not to be trusted, but they tell where a seek or a gap has ended.
                index = round(time_s * file_fps) if index is None or gap_s else index + 1
                time_s = index / file_fps
            if gap_s:
                latest_gap = time_s, gap_s
            _stamp(frame, time_s)
            yield latest_gap, frame
        self._keep_sound(sounds, offset_s)

    def _stamped(
        self, decoder: Decoder, sounds: deque[av.AudioFrame]
    ) -> Iterator[tuple[tuple[av.VideoFrame, list[av.AudioFrame]], float | None]]:
        """Each picture with the sound before it, and its stamp. `sounds` is left with the rest."""
        for frame in decoder:
            if isinstance(frame, av.AudioFrame):
                sounds.append(frame)
            elif isinstance(frame, av.VideoFrame):
                yield (frame, list(sounds)), frame.time if self._timeline.has_stamps else None
                sounds.clear()

    def _keep_sound(self, frames: Sequence[av.AudioFrame], offset_s: float) -> None:
        for frame in frames:
            if self.sound is not None and frame.time is not None:
                _stamp(frame, frame.time + offset_s - self._settings.start_s)
                self.sound.append(frame)


def _stamp(frame: av.VideoFrame | av.AudioFrame, time_s: float) -> None:
    frame.pts = round(time_s / MICROSECOND)
    frame.time_base = MICROSECOND
