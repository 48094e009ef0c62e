"""Motions of a whole picture, as homographies [3, 3] between its pixels before and after."""

import numpy as np


def carried(points_px: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Where the motion takes points [N, 2]."""
    homogeneous = points_px @ motion[:, :2].T + motion[:, 2]
    return homogeneous[:, :2] / homogeneous[:, 2:]


def enlarged(motion: np.ndarray, zoom: float | np.ndarray) -> np.ndarray:
    """The same motion, in a picture that is larger by `zoom`, or by one for each axis [2]."""
    scales = np.append(zoom * np.ones(2), 1)
    return motion * scales[:, None] / scales


def displacement_px(motion: np.ndarray, shape: tuple[int, ...]) -> float:
    """How far the motion carries the corner of the picture that it moves most."""
    height, width = shape[:2]
    corners_px = np.array([[0, 0], [width, 0], [0, height], [width, height]])
    return float(np.linalg.norm(carried(corners_px, motion) - corners_px, axis=1).max())


def quarter_turns(turns: int, shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, int]]:
    """The motion of a picture that is turned anticlockwise, and its height and width after."""
    height, width = shape[:2]
    motion = np.eye(3)
    for _ in range(turns):
        motion = np.array([[0, 1, 0], [-1, 0, width], [0, 0, 1]]) @ motion
        height, width = width, height
    return motion, (height, width)


def carried_boxes(xyxy_px: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Where `quarter_turns` take boxes [N, 4]."""
    corners_px = carried(xyxy_px.reshape(-1, 2), turn).reshape(-1, 2, 2)
    return np.sort(corners_px, 1).reshape(-1, 4)
