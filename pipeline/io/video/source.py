"""What every source offers."""

from collections import deque
from collections.abc import Iterator
from typing import Self

import av

from pipeline.core.types import Frame
from pipeline.io.video.gaps import Gaps

# `sample` takes the first frame after this share of its interval, so that frames which fall just
# short of a whole interval do not halve its rate.
SAMPLE_INTERVAL_SHARE = 0.7


class Source:
    """Iterate over it for frames, inside a `with` block."""

    name: str  # safe to show: it holds no password
    size_px: tuple[int, int]  # width and height
    fps: float  # nominal; the frames' own times are what counts
    duration_s: float | None = None
    is_live = False
    gaps: Gaps | None = None  # on the frames' clock, if they are known before the frames come

    def __init__(self) -> None:
        self.dropped_frames = 0
        self.cut_short: str | None = None  # why the frames ended before they should have
        # Filled, on the frames' clock, after `keep_sound`.
        self.sound: deque[av.AudioFrame] | None = None

    def __iter__(self) -> Iterator[Frame]:
        raise NotImplementedError

    def sample(
        self, stretches: int, length_s: float = 0.0, rate_hz: float = 5.0
    ) -> Iterator[tuple[int, Frame]]:
        """Frames from across a recording, at a bounded cost, each with its stretch's index.

        A stretch lasts `length_s`, at about `rate_hz`. Frames have the numbers that iterating
        gives them; after a seek, that is worked out from their time. A live source gives none.
        """
        return iter(())

    def keep_sound(self) -> None:
        """Ask for the sound, if there is any. Whoever asks must empty `sound` as frames go by."""

    def close(self) -> None:
        """Ends the iteration, from any thread."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
