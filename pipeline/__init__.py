"""Stridecast: where the people under a fixed camera will be over the next 4.8 s."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .config import Settings
    from .errors import InputError, OutputError, StridecastError
    from .forecasting.registry import load_forecaster
    from .ground.calibration import load_calibration
    from .runner.pipeline import Pipeline
    from .types import Detections, Forecasts, Frame, Result, Tracks
    from .video.opening import open_source

__all__ = [
    "Detections", "Forecasts", "Frame", "InputError", "OutputError", "Pipeline", "Result", "Settings", "StridecastError", "Tracks",
    "load_calibration", "load_forecaster", "open_source",
]  # fmt: skip
_HOMES = {
    "config": ["Settings"], "errors": ["InputError", "OutputError", "StridecastError"], "forecasting.registry": ["load_forecaster"],
    "ground.calibration": ["load_calibration"], "runner.pipeline": ["Pipeline"], "video.opening": ["open_source"],
    "types": ["Detections", "Forecasts", "Frame", "Result", "Tracks"],
}  # fmt: skip


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `stridecast --help` loads no numerical library.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
