"""Counts people over a line, by direction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from pipeline.analytics.outline import Outline
from pipeline.analytics.steps import GONE_S, Steps
from pipeline.core.types import Event, Place

_CLEAR_M = 0.4  # a crossing counts this far past the line, so dithering on it counts once
_SETTLE_S = 1.0  # or once they have been unseen for this long, as at the edge of the picture


@dataclass
class _Person:
    left_m: float  # how far they are to the left of the line
    came_from_m: float  # the same, at their farthest on the side where they were last counted
    seen_s: float
    passed_between_ends: bool = False  # when they last changed sides

    @property
    def has_changed_sides(self) -> bool:
        return (self.left_m > 0) != (self.came_from_m > 0)


class LineCounter:
    """Left and right are those of someone who stands at the first end and faces the second."""

    def __init__(self, outline: Outline) -> None:
        self.name = outline.shape.name
        self._people: dict[int, _Person] = {}
        self._counts = {"left_to_right": 0, "right_to_left": 0}
        self.lay(outline)

    def lay(self, outline: Outline) -> None:
        """Take the same line in other units, and keep the counts."""
        self.outline = outline
        self._segment = shapely.LineString(outline.points)
        along_x, along_y = outline.points[1] - outline.points[0]
        heading = np.arctan2(along_y, along_x)
        leftwards = np.array([-np.sin(heading), np.cos(heading)])
        self._leftwards = -leftwards if outline.is_mirrored else leftwards

    def update(self, time_s: float, steps: Steps, is_in_sight: bool) -> list[Event]:
        """The crossings that one tick's steps complete."""
        events = []
        ends = np.stack([steps.start, steps.end])
        before_m, after_m = (ends - self.outline.points[0]) @ self._leftwards / steps.units_per_m
        rows = zip(steps.ids.tolist(), after_m.tolist(), steps.end_s.tolist(), strict=True)
        for row, (person_id, left_m, seen_s) in enumerate(rows):
            if person_id not in self._people:
                self._people[person_id] = _Person(before_m[row], before_m[row], seen_s)
            person = self._people[person_id]
            if (left_m > 0) != (person.left_m > 0):
                person.passed_between_ends = self._is_met_by(ends[:, row])
            person.left_m = left_m
            person.seen_s = seen_s
            if not person.has_changed_sides:
                person.came_from_m = max(person.came_from_m, left_m, key=abs)
            elif abs(left_m) > _CLEAR_M:
                events += self._complete(time_s, person_id)
        if len(self._people) > len(steps):
            events += self._settle_the_unseen(time_s, set(steps.ids.tolist()))
        return events

    def finish(self, time_s: float, steps: Steps) -> list[Event]:
        """The recording has ended with these steps, and so has every track."""
        events = self.update(time_s, steps, is_in_sight=True)
        for person_id in self._people:
            events += self._settle(time_s, person_id)
        return events

    def place(self) -> Place:
        """The line, and the crossings so far."""
        crossings = sum(self._counts.values())
        return Place(self.name, self.outline.points_m, crossings, points_px=self.outline.points_px)

    def totals(self) -> dict[str, Any]:
        """The line's entry in `summary.json`."""
        return {"name": self.name, **self._counts, **self.outline.stated()}

    def _is_met_by(self, step: np.ndarray) -> bool:
        return bool(shapely.LineString(step).intersects(self._segment))

    def _settle_the_unseen(self, time_s: float, seen: set[int]) -> list[Event]:
        events = []
        for person_id in sorted(self._people.keys() - seen):
            settled_s = self._people[person_id].seen_s + _SETTLE_S
            if time_s >= settled_s:
                # After a gap in the recording, the crossing still belongs before it.
                events += self._settle(min(time_s, settled_s + _SETTLE_S), person_id)
            if time_s - self._people[person_id].seen_s > GONE_S:
                del self._people[person_id]
        return events

    def _settle(self, time_s: float, person_id: int) -> list[Event]:
        """Someone who is lost just past the line has crossed it, unless they only hovered there."""
        person = self._people[person_id]
        if person.has_changed_sides and abs(person.left_m - person.came_from_m) > _CLEAR_M:
            return self._complete(time_s, person_id)
        return []

    def _complete(self, time_s: float, person_id: int) -> list[Event]:
        person = self._people[person_id]
        person.came_from_m = person.left_m
        if not person.passed_between_ends:
            return []
        direction = "right_to_left" if person.left_m > 0 else "left_to_right"
        self._counts[direction] += 1
        return [Event(time_s, "cross", self.name, person_id, direction)]
