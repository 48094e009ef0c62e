"""Logs, once each, why results are being withheld."""

import logging

from pipeline.core.types import BLINDNESS_TEXTS, Sight

_LEAST_BLIND_S = 2.0  # a fade or a camera's waking is no news


class Notices:
    """For one run."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def update(self, sight: Sight, time_s: float) -> None:
        """Call for each frame."""
        if sight.camera_moves:
            self._give(
                "moved",
                f"From {time_s:.1f} s the camera is off its view, or pans, so metres, forecasts "
                "and counts are withheld until it is back; fix it in place and calibrate again, "
                "or choose a still stretch with --start and --duration.",
            )
        if sight.misfit:
            self._give(
                "misfit", f"Metres are withheld, as the calibration does not fit: {sight.misfit}."
            )
        if sight.blind and time_s - sight.blind_since_s > _LEAST_BLIND_S:
            self._give(
                sight.blind,
                f"From {sight.blind_since_s:.1f} s {BLINDNESS_TEXTS[sight.blind]}, "
                "so zone counts are left empty until it can see.",
            )

    def _give(self, kind: str, message: str) -> None:
        if kind not in self._given:
            self._given.add(kind)
            logging.getLogger(__name__).warning(message)
