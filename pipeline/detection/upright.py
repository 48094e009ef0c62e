"""Turns the view of a camera that is on its side or upside down, so that people stand upright."""

from dataclasses import replace

import cv2
import numpy as np

from pipeline.core.types import Detections, View
from pipeline.geometry.motion import carried, carried_boxes, quarter_turns

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Upright:
    """`view` is the turned one. The methods go between its pixels and the frame's."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.turns = view.sizes.turns if view.sizes else 0
        self._zoom = view.zoom
        self._turn, _ = quarter_turns(self.turns, view.image.shape)
        if self.turns:
            self.view = replace(
                view,
                image=cv2.rotate(view.image, _ROTATIONS[self.turns]),
                background=cv2.rotate(view.background, _ROTATIONS[self.turns]),
                changed=cv2.rotate(view.changed, _ROTATIONS[self.turns]),
                fixtures_px=carried_boxes(view.fixtures_px, self._turn),
            )

    def boxes_in_view(self, xyxy_px: np.ndarray) -> np.ndarray:
        """From the frame's pixels."""
        xyxy_px = xyxy_px / self._zoom
        return carried_boxes(xyxy_px, self._turn) if self.turns else xyxy_px

    def boxes_in_frame(self, xyxy_px: np.ndarray) -> np.ndarray:
        """From the view's pixels."""
        if self.turns:
            xyxy_px = carried_boxes(xyxy_px, np.linalg.inv(self._turn))
        return xyxy_px * self._zoom

    def people_in_frame(self, found: Detections) -> Detections:
        """From the view's pixels."""
        if self.turns:
            back = np.linalg.inv(self._turn)
            xyxy_px = carried_boxes(found.xyxy_px, back)
            found = replace(found, xyxy_px=xyxy_px, foot_px=carried(found.foot_px, back))
        return found.scaled(self._zoom)
