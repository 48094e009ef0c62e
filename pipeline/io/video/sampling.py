"""Frames from across a video file, at a bounded cost."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av

from pipeline.io.video.gaps import Gaps
from pipeline.io.video.source import SAMPLE_INTERVAL_SHARE
from pipeline.io.video.timeline import TIME_TOLERANCE_S

_MOST_DECODES = 3000  # bounds the cost in a file that cannot seek
_END_MARGIN = 0.2  # single samples end this share of their spacing before the file does


class Picture(NamedTuple):
    """A progressive frame, in real seconds from `--start`."""

    frame: av.VideoFrame
    time_s: float
    gap_s: float  # the length of the gap before it, or 0


class Sampler:
    """Spreads stretches evenly over what was recorded in the first `span_s`, so none is in a gap.

    `pictures_from` decodes from some moment at or before a time. `key_frame_before` gives the
    time of that moment without going there, or -inf if the file cannot seek.
    """

    def __init__(
        self,
        pictures_from: Callable[[float], Iterator[Picture]],
        key_frame_before: Callable[[float], float],
        span_s: float,
        fps: float,
        gaps: Gaps | None,
    ) -> None:
        self._pictures_from = pictures_from
        self._key_frame_before = key_frame_before
        self._span_s = span_s
        self._gaps_are_known = gaps is not None
        self._gaps = gaps or Gaps()
        self._numbering = _Numbering(fps)

    def sample(
        self, stretches: int, length_s: float, rate_hz: float
    ) -> Iterator[tuple[int, int, Picture]]:
        """As `Source.sample`: the index of a stretch, a frame's number, and its picture."""
        spacings = stretches if length_s else stretches - 1 + _END_MARGIN
        decodes_left = _MOST_DECODES
        time_s = -math.inf
        pictures = self._pictures_from(0.0)
        for stretch in range(stretches):
            recorded_s = self._gaps.recorded_s
            total_s = recorded_s(self._span_s)
            wanted_s = self._gaps.time_s(total_s * stretch / spacings) if stretch else 0.0
            # Starting at a key frame saves decoding up to the wanted moment, which is no
            # better than another, if that key frame is well past the last sample.
            key_frame_s = self._key_frame_before(wanted_s) if stretch else -math.inf
            if recorded_s(key_frame_s) > recorded_s(time_s) + 0.5 * total_s / stretches:
                pictures = self._pictures_from(wanted_s)
                wanted_s = key_frame_s
                self._numbering.lose_count()
            end_s = math.inf
            for picture in pictures:
                time_s = picture.time_s
                decodes_left -= 1
                if decodes_left < 0 or time_s > self._span_s:
                    return
                self._note(picture)
                if time_s < wanted_s - TIME_TOLERANCE_S:
                    continue
                yield stretch, self._numbering.number(self._gaps.recorded_s(time_s)), picture
                end_s = min(end_s, time_s + length_s)
                wanted_s = time_s + SAMPLE_INTERVAL_SHARE / rate_hz
                if time_s >= end_s:
                    break

    def _note(self, picture: Picture) -> None:
        if picture.time_s < -TIME_TOLERANCE_S:
            return
        if picture.gap_s and not self._gaps_are_known:
            span_s = max(0.0, picture.time_s - picture.gap_s), picture.time_s
            self._gaps = Gaps([*self._gaps.spans_s, span_s])
        self._numbering.count(self._gaps.recorded_s(picture.time_s))


class _Numbering:
    """Numbers frames from 1: by counting them, and by their recorded time after a seek."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._first_s = 0.0
        self._count = 0
        self._count_is_lost = False

    def lose_count(self) -> None:
        self._count_is_lost = True

    def count(self, recorded_s: float) -> None:
        """Call for every frame that is decoded."""
        if self._count_is_lost:
            return
        if not self._count:
            self._first_s = recorded_s
        self._count += 1

    def number(self, recorded_s: float) -> int:
        """The number of the frame that was counted last."""
        if self._count_is_lost:
            by_time = round((recorded_s - self._first_s) * self._fps) + 1
            self._count = max(by_time, self._count + 1)  # rising, even at a variable rate
            self._count_is_lost = False
        return self._count
