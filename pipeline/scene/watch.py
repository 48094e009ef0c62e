"""Puts together what is known of a camera's condition."""

import cv2
import numpy as np

from pipeline.core.types import Blindness, Sight
from pipeline.geometry.motion import enlarged
from pipeline.scene.drift import Drift
from pipeline.scene.freeze import FreezeWatch
from pipeline.scene.metres import Metres
from pipeline.scene.visibility import Visibility

_OFF_FRAME_SHARE = 0.01  # of the diagonal; a smaller shift takes nothing out of the frame
_GRID = (64, 48)  # of the mask of what is unseen, once the camera has shifted
_ALL_SEEN = np.zeros((1, 1), np.uint8)


class CameraWatch:
    """For one camera. `background` is a survey's, if there was one."""

    def __init__(self, background: np.ndarray | None) -> None:
        self._freeze = FreezeWatch()
        self._visibility = Visibility(background)
        self.blind: Blindness | None = None
        self._blind_since_s = 0.0
        self._matrix: np.ndarray | None = None  # the drift that `_to_first_view` is of
        self._to_first_view: np.ndarray | None = None
        self._was_lost = False
        self._has_stand_ins = False

    @property
    def has_jumped(self) -> bool:
        """Whether much of the last frame differed from the one before."""
        return self._freeze.has_jumped

    @property
    def shows_nothing(self) -> bool:
        """Whether the last frame had nothing to learn from."""
        return self._visibility.shows_nothing or self._freeze.is_frozen

    @property
    def is_poor(self) -> bool:
        """Whether it shows too little to say at once that the view is another."""
        return self._visibility.is_poor

    def look(self, image: np.ndarray, time_s: float) -> None:
        """Judge a frame, as the camera sent it."""
        freeze = self._freeze
        freeze.update(image, time_s)
        self._visibility.update(image, time_s, freeze.has_jumped)
        blind = self._visibility.blind or ("frozen" if freeze.is_frozen else None)
        if self._has_stand_ins and not image.any():
            blind = None
        if blind != self.blind:
            self._blind_since_s = freeze.since_s if blind == "frozen" else time_s
        self.blind = blind

    def accept_stand_ins(self) -> None:
        """Black pictures are no blindness: the program finds its people in some other way."""
        self._has_stand_ins = True
        self.blind = None

    def note_people(self, people_px: np.ndarray, shape: tuple[int, ...]) -> None:
        """The boxes [N, 4] of everyone in that frame."""
        self._freeze.note_people(people_px, (shape[1], shape[0]))

    def sight(
        self, drift: Drift, metres: Metres, zoom: float, is_upset: bool, time_s: float
    ) -> Sight:
        """For that frame, once `drift` has followed it."""
        if drift.knock is not None or drift.is_lost != self._was_lost:
            self._visibility.forget()
        self._was_lost = drift.is_lost
        if drift.matrix is not self._matrix:
            self._matrix = drift.matrix
            is_unmoved = (drift.matrix == np.eye(3)).all()
            back = enlarged(np.linalg.inv(drift.matrix), zoom)
            self._to_first_view = None if is_unmoved else back
        is_off_calibration = metres.is_misplaced or metres.is_beyond_lens(self._to_first_view)
        is_off_view = drift.camera_moves(time_s)
        return Sight(
            blind=self.blind,
            blind_since_s=self._blind_since_s,
            may_be_frozen=self._freeze.is_suspect and not self.blind,
            camera_moves=is_off_view or is_off_calibration,
            misfit=metres.misfit,
            trusted=not (is_upset or self.blind or is_off_view),
            to_first_view=self._to_first_view,
            unseen=None if self._has_stand_ins else self._unseen(drift),
        )

    def _unseen(self, drift: Drift) -> np.ndarray | None:
        unseen = self._visibility.unseen
        if drift.share_off_first_view < _OFF_FRAME_SHARE:
            return unseen
        unseen = _ALL_SEEN if unseen is None else unseen
        unseen = cv2.resize(unseen, _GRID, interpolation=cv2.INTER_NEAREST)
        between_cells = enlarged(drift.matrix, np.divide(_GRID, drift.shape[1::-1]))
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        return cv2.warpPerspective(unseen, between_cells, _GRID, flags=flags, borderValue=1)
