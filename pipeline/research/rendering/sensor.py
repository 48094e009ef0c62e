"""Lens, sensor and codec: turns a clean painting into a crop as a camera would send it."""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE_PX = 128  # of a training crop
OVERSAMPLE = 2  # figures are painted larger and shrunk, which smooths their edges
CANVAS_PX = SIDE_PX * OVERSAMPLE


@dataclass(frozen=True)
class Sensor:
    """What a frame and its background have in common."""

    contrast: float
    tone_curve: np.ndarray  # [256]
    blur_px: float
    sharpens: bool
    saturation: float
    noise_levels: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sensor":
        contrast = rng.uniform(0.2, 0.6) if rng.random() < 0.2 else rng.uniform(0.7, 1.2)
        if rng.random() < 0.06:  # overexposed
            contrast = rng.uniform(1.3, 2.2)
        gamma = np.exp(rng.normal(0, 0.3))
        black_level = rng.uniform(0, 0.5) * max(0, 1 - contrast) * rng.integers(2)
        tone_curve = 255 * (np.linspace(0, 1, 256) ** gamma * contrast + black_level)
        return cls(
            contrast,
            tone_curve.astype(np.float32),
            blur_px=rng.choice([0.3, 0.5, 0.8, 1.2]),
            sharpens=rng.random() < 0.3,
            saturation=rng.choice([0, 0.5, 1], p=[0.2, 0.2, 0.6]),
            noise_levels=rng.choice([0.5, 1.5, 3, 6, 12], p=[0.25, 0.3, 0.25, 0.15, 0.05]),
        )

    def record_frame(self, rng: np.random.Generator, canvas: np.ndarray) -> np.ndarray:
        """With motion blur, an exposure that the background lags behind, and the codec."""
        if rng.random() < 0.15:
            canvas = cv2.blur(canvas, rng.integers(1, 7, 2).tolist())
        log_exposure = rng.normal(0, rng.choice([0.01, 0.04, 0.15]))
        gains = np.exp(log_exposure + rng.normal(0, 0.01, 3))
        frame = self._record(rng, canvas, gains, self.noise_levels)
        if rng.random() < 0.6:
            frame = jpeg_compressed(frame, quality=int(rng.integers(35, 95)))
        return frame

    def record_background(self, rng: np.random.Generator, canvas: np.ndarray) -> np.ndarray:
        """A little out of register, and with less noise, as a mean of frames has."""
        if rng.random() < 0.35:
            canvas = np.roll(canvas, rng.integers(-2, 3, 2), (0, 1))
        return self._record(rng, canvas, np.ones(3), self.noise_levels * rng.uniform(0, 0.7))

    def _record(
        self, rng: np.random.Generator, canvas: np.ndarray, gains: np.ndarray, noise_levels: float
    ) -> np.ndarray:
        image = cv2.resize(canvas, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        image = cv2.LUT(image, self.tone_curve)
        image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        if self.sharpens:
            image = cv2.addWeighted(image, 1.8, cv2.GaussianBlur(image, (0, 0), 1.2), -0.8, 0)
        image = cv2.transform(image, saturation_matrix(self.saturation) * gains)
        noise = noise_levels * rng.standard_normal((SIDE_PX, SIDE_PX, 1), np.float32)
        return (image + noise).clip(0, 255).astype(np.uint8)


def saturation_matrix(saturation: float) -> np.ndarray:
    """[3, 3], for `cv2.transform`: 0 turns a picture grey, and 1 leaves it as it is."""
    return saturation * np.eye(3) + (1 - saturation) / 3


def jpeg_compressed(image: np.ndarray, quality: int) -> np.ndarray:
    _, packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
