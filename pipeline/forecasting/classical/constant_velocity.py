"""Repeats the last step."""

import numpy as np

from ...types import LEADS
from ..walkers import Walkers
from .base import Classical


class ConstantVelocity(Classical):
    def path_m(self, walkers: Walkers, memory: np.ndarray) -> np.ndarray:
        return walkers.steps_m[:, -1:] * np.arange(1, LEADS + 1)[:, None]
