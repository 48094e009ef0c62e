"""Each track's life: birth, confirmation, coasting and death."""

import math

import numpy as np

from pipeline.core.types import Detections, ImageTracks
from pipeline.errors import InputError
from pipeline.geometry import boxes, kalman
from pipeline.geometry.motion import carried
from pipeline.geometry.plane import GroundPlane
from pipeline.tracking import motion, tuning
from pipeline.tracking.association import associate, returning
from pipeline.tracking.state import Measurements, TrackTable

_FORESHORTENING_INTERVAL_S = 1.0  # it changes only as fast as people walk
_PACE_SLACK = 1.5  # how much later than usual a frame may come, and still be the next one


class Tracker:
    """An online tracker: a row is final when it is returned.

    `memory_s` is how long someone may be unseen and still get their id back.
    """

    def __init__(self, memory_s: float = 3.0) -> None:
        self._memory_s = memory_s
        self.reset()

    def reset(self) -> None:
        """Forget everyone, and count ids from 1 again."""
        self._table = TrackTable.born(Measurements.of(Detections(), None), None)
        self._time_s = -math.inf
        self._detected_s = -math.inf
        self._foreshortened_s = -math.inf
        self._detection_interval_s = 0.0
        self.people = 0

    @property
    def every_box_px(self) -> np.ndarray:
        """[N, 4], tentative and lost tracks included."""
        return self._table.xyxy_px

    def update(
        self,
        time_s: float,
        detections: Detections | None,
        image: np.ndarray | None = None,
        ground: GroundPlane | None = None,
        size_px: tuple[int, int] | None = None,
    ) -> ImageTracks:
        """`detections` is None for a frame that the detector skipped.

        The image gives the colour of clothes, the ground how motion is foreshortened, and the
        frame's size where people leave. Each helps, and none is needed.
        """
        if not self._time_s <= time_s < math.inf:
            raise InputError(
                f"Time went from {self._time_s:g} s to {time_s:g} s; "
                "call reset() before a new recording."
            )
        found = None if detections is None else Measurements.of(detections, image)
        dt_s = time_s - self._time_s
        self._time_s = time_s
        self._forget(dt_s)
        self._predict(dt_s, ground)
        if found is not None:
            self._take_in(found, ground, size_px)
        return self._report(detected=found is not None)

    def end_tracks(self) -> None:
        """After a cut or a gap. Whoever is seen next gets a new id."""
        self._table = self._table.take(slice(0))
        self._detected_s = -math.inf

    def follow_knock(self, motion_px: np.ndarray) -> None:
        """Move every track with a picture that has jumped by a homography [3, 3]."""
        table = self._table
        table.mean[:, :2, 0] = carried(table.mean[:, :2, 0], motion_px)
        table.seen_values[:, :2] = carried(table.seen_values[:, :2], motion_px)

    def _forget(self, dt_s: float) -> None:
        table = self._table
        # In a time lapse, someone found in every frame is never missing, however long it takes.
        next_frame_s = max(self._memory_s, _PACE_SLACK * self._detection_interval_s)
        allowed_s = np.where(np.isnan(table.scores), self._memory_s, next_frame_s)
        alive = table.unseen_s + dt_s <= allowed_s
        if not alive.all():
            self._table = table.take(alive)

    def _predict(self, dt_s: float, ground: GroundPlane | None) -> None:
        table = self._table
        if not len(table):
            return
        if self._time_s - self._foreshortened_s > _FORESHORTENING_INTERVAL_S:
            table.foreshortening[:] = motion.foreshortening(table.mean[..., 0], ground)
            self._foreshortened_s = self._time_s
        table.mean[:], table.cov[:] = motion.predict(
            table.mean, table.cov, dt_s, table.foreshortening
        )
        table.unseen_s[:] += dt_s

    def _take_in(
        self, found: Measurements, ground: GroundPlane | None, size_px: tuple[int, int] | None
    ) -> None:
        interval_s = self._time_s - self._detected_s
        is_first = math.isinf(interval_s)
        self._detected_s = self._time_s
        self._detection_interval_s = 0 if is_first else interval_s

        table = self._table
        rows, columns = associate(table, found, interval_s)
        _correct(table, rows, found.take(columns))

        # A tentative track gets no second chance.
        kept = (table.ids > 0) | (table.unseen_s == 0)
        if not kept.all():
            table = table.take(kept)
        newcomers = found.scores >= tuning.BIRTH_SCORE
        newcomers[columns] = False
        if newcomers.any():
            table = TrackTable.join([table, TrackTable.born(found.take(newcomers), ground)])

        # Those in view at the very start have had no chance to prove themselves.
        proven = (table.evidence >= tuning.CONFIRMING_EVIDENCE) | is_first
        confirmed = np.flatnonzero((table.ids == 0) & proven)
        if len(confirmed):
            table = self._with_ids(table, confirmed, size_px)

        seen = ~np.isnan(table.scores)
        missed = np.flatnonzero(table.present & ~seen)
        table.present[:] = seen & (table.ids > 0) & (table.belief >= tuning.LEAST_BELIEF)
        if len(missed):
            table.present[missed] = _still_there(table.take(missed), table.xyxy_px[seen], size_px)
        self._table = table

    def _with_ids(
        self, table: TrackTable, confirmed: np.ndarray, size_px: tuple[int, int] | None
    ) -> TrackTable:
        """Give each of those rows the id of a lost track, which it replaces, or a new one."""
        lost = np.flatnonzero(np.isnan(table.scores))
        old, young = returning(table.take(lost), table.take(confirmed), size_px)
        table.ids[confirmed[young]] = table.ids[lost[old]]
        strangers = np.delete(confirmed, young)
        table.ids[strangers] = self.people + 1 + np.arange(len(strangers))
        self.people += len(strangers)
        return table.take(np.delete(np.arange(len(table)), lost[old]))

    def _report(self, detected: bool) -> ImageTracks:
        table = self._table
        rows = np.flatnonzero(table.present)
        rows = rows[table.ids[rows].argsort()]
        foot = table.foot[rows]
        return ImageTracks(
            ids=table.ids[rows],
            xyxy_px=table.xyxy_px[rows],
            scores=table.scores[rows] if detected else np.full(len(rows), np.nan),
            foot_px=foot[..., 0],
            stature_px=table.stature_px[rows],
            foot_px_per_s=foot[..., 1],
        )


def _correct(table: TrackTable, rows: np.ndarray, found: Measurements) -> None:
    """Move the matched tracks towards their detections, and mark the others as missed."""
    variance = motion.measurement_variance(found.values, found.scores)
    table.mean[rows], table.cov[rows] = kalman.update(
        table.mean[rows], table.cov[rows], found.values, variance
    )
    table.mean[:, 2:, 0] = np.maximum(table.mean[:, 2:, 0], 1)

    gap_s = np.minimum(table.unseen_s[rows, None], tuning.LONGEST_UPDATE_S)
    foot_rate = -np.expm1(-gap_s / tuning.FOOT_MEMORY_S)
    table.foot_offset[rows] += foot_rate * (found.foot_offset - table.foot_offset[rows])
    # A weak detection is often half hidden, and shows someone else's clothes.
    colour_rate = -np.expm1(-gap_s / tuning.COLOUR_MEMORY_S) * found.scores[:, None] ** 2
    table.colours[rows] += colour_rate * (found.colours - table.colours[rows])

    belief_rate = -np.expm1(-gap_s[:, 0] / tuning.BELIEF_MEMORY_S)
    table.belief[rows] += belief_rate * (found.scores - table.belief[rows])

    table.scores[:] = np.nan
    table.scores[rows] = found.scores
    table.stature_px[rows] = found.stature_px
    table.seen_values[rows] = table.mean[rows, :, 0]
    table.unseen_s[rows] = 0
    table.evidence[rows] += found.scores - tuning.STRONG_SCORE


def _still_there(
    missed: TrackTable, seen_px: np.ndarray, size_px: tuple[int, int] | None
) -> np.ndarray:
    """Whether to go on reporting each missed person: briefly in the open, longer when hidden."""
    xyxy_px = missed.xyxy_px
    area_px2 = boxes.areas(xyxy_px)
    covered_px2 = boxes.shared_areas(xyxy_px[:, None], seen_px).max(1, initial=0)
    hidden = covered_px2 / area_px2 > tuning.HIDDEN_SHARE
    there = missed.unseen_s <= np.where(hidden, tuning.HIDDEN_COAST_S, tuning.COAST_S)

    doubt_px = np.sqrt(missed.cov[:, 0, 0, 0])
    there &= doubt_px < tuning.COAST_DOUBT * motion.scale_px(missed.mean[..., 0])
    there &= missed.belief > tuning.COAST_BELIEF
    there &= missed.evidence > tuning.COAST_EVIDENCE
    if size_px:
        in_frame_px2 = boxes.shared_areas(xyxy_px, np.array([0, 0, *size_px]))
        there &= in_frame_px2 > tuning.LEAST_SHARE_IN_FRAME * area_px2
    return there
