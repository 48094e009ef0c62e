"""Who is in a zone, and who is about to be."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.analytics.outline import Outline
from pipeline.analytics.steps import GONE_S, Steps
from pipeline.core.types import TICK_S, Event, Place
from pipeline.geometry.polygon import Polygon

_EDGE_M = 0.15  # someone leaves only this far outside, so that jitter at the edge counts once
_LAPSE_S = 1.2  # a warning outlasts its risk by three ticks, so that it does not flicker
_REARM_S = 5.0  # a second warning needs a whole horizon without risk
_LEAST_AREA_M2 = 1e-9  # keeps densities finite


@dataclass
class _Stay:
    entered_s: float
    seen_s: float

    @property
    def dwell_s(self) -> float:
        return self.seen_s - self.entered_s


@dataclass
class _Cooldown:
    """While someone has one, no new warning is raised for them."""

    since_s: float  # after a warning, the last time that the risk was real
    warning: Event | None = None  # with its latest figures, until it lapses
    after_leaving: bool = False


class ZoneCounter:
    """Counts the people within an outline.

    It warns of those whose chance of entering reaches `warn_probability`, unless that is None.
    """

    def __init__(self, outline: Outline, warn_probability: float | None) -> None:
        self.name = outline.shape.name
        self.warn_probability = warn_probability
        self._time_s = 0.0
        self._stays: dict[int, _Stay] = {}
        self._cooldowns: dict[int, _Cooldown] = {}
        self._people: int | None = None

        self._entries = 0
        self._warnings = 0
        self._peak_people = 0
        self._ticks = 0  # at which the zone was in sight
        self._person_ticks = 0
        self._ended_dwell_s = 0.0
        self.lay(outline)

    def lay(self, outline: Outline) -> None:
        """Take the same zone in other units, and keep the counts."""
        self.outline = outline
        self.polygon = Polygon(outline.points)
        self._area_m2 = max(self.polygon.area_m2, _LEAST_AREA_M2) if outline.is_on_ground else None

    def update(self, time_s: float, steps: Steps, is_in_sight: bool) -> list[Event]:
        """The entries and exits of one tick's steps."""
        self._time_s = time_s
        events = self._follow(steps)
        for person_id, stay in list(self._stays.items()):
            if time_s - stay.seen_s > GONE_S:
                # After a gap in the recording, the exit still belongs before it.
                events.append(self._leave(person_id, min(time_s, stay.seen_s + GONE_S + TICK_S)))
        self._count_people(is_in_sight)
        self._cooldowns = {
            person_id: cooldown
            for person_id, cooldown in self._cooldowns.items()
            if time_s - cooldown.since_s < _REARM_S
        }
        return events

    def finish(self, time_s: float, steps: Steps) -> list[Event]:
        """The recording has ended with these steps. Whoever is inside then has not left."""
        self._time_s = time_s
        return self._follow(steps)

    def warn(self, ids: np.ndarray, probability: np.ndarray, expected_s: np.ndarray) -> list[Event]:
        """The new warnings, from each person's chance of entering [N] and time to it [N].

        Call it after `update`. A warning is raised once, holds while the chance is half the
        threshold, and cannot recur until it has long been less.
        """
        assert self.warn_probability
        events = []
        for row in np.flatnonzero(probability >= self.warn_probability / 2):
            person_id = int(ids[row])
            if person_id in self._stays:
                continue
            warning = Event(
                self._time_s,
                "warning",
                self.name,
                person_id,
                probability=float(probability[row]),
                expected_s=float(expected_s[row]),
            )
            if person_id in self._cooldowns:
                self._prolong(self._cooldowns[person_id], warning)
            elif probability[row] >= self.warn_probability:
                self._cooldowns[person_id] = _Cooldown(self._time_s, warning)
                self._warnings += 1
                events.append(warning)
        return events

    def place(self) -> Place:
        """The zone, the people in it now, and the warnings in force."""
        in_force = []
        for person_id, cooldown in self._cooldowns.items():
            is_recent = self._time_s - cooldown.since_s < _LAPSE_S
            if cooldown.warning and is_recent and person_id not in self._stays:
                in_force.append(cooldown.warning)
        outline = self.outline
        density = self._density_per_m2(self._people)
        return Place(
            self.name, outline.points_m, self._people, density, tuple(in_force), outline.points_px
        )

    def totals(self) -> dict[str, Any]:
        """The zone's entry in `summary.json`. What could never be measured is None."""
        dwell_s = self._ended_dwell_s + sum(stay.dwell_s for stay in self._stays.values())
        peak_people = self._peak_people if self._ticks else None
        peak_density = self._density_per_m2(peak_people)
        return {
            "name": self.name,
            "area_m2": self._area_m2 and round(self._area_m2, 2),
            "entries": self._entries,
            "warnings": self._warnings,
            "peak_people": peak_people,
            "mean_people": round(self._person_ticks / self._ticks, 2) if self._ticks else None,
            "peak_density_per_m2": peak_density and round(peak_density, 3),
            "mean_dwell_s": round(dwell_s / max(1, self._entries), 1),
            **self.outline.stated(),
        }

    def _follow(self, steps: Steps) -> list[Event]:
        events = []
        ends_inside = self.polygon.contains(steps.end)
        shares_inside = self.polygon.shares_inside(steps.start, steps.end, ~ends_inside)
        rows = zip(steps.ids.tolist(), steps.end_s.tolist(), ends_inside.tolist(), strict=True)
        for row, (person_id, seen_s, is_inside) in enumerate(rows):
            if person_id not in self._stays:
                if not (is_inside or shares_inside[row]):
                    continue
                passing_s = float(shares_inside[row] * (seen_s - steps.start_s[row]))
                events.append(self._enter(person_id, seen_s - passing_s))
            self._stays[person_id].seen_s = seen_s
            edge = _EDGE_M * steps.units_per_m[row]
            if not is_inside and self.polygon.distance_m(steps.end[row]) > edge:
                events.append(self._leave(person_id, self._time_s))
        return events

    def _enter(self, person_id: int, entered_s: float) -> Event:
        self._stays[person_id] = _Stay(entered_s, entered_s)
        self._entries += 1
        return Event(self._time_s, "enter", self.name, person_id)

    def _leave(self, person_id: int, time_s: float) -> Event:
        stay = self._stays.pop(person_id)
        self._ended_dwell_s += stay.dwell_s
        # Someone who has just stepped out is still at the edge, and that is no news. They start
        # as if a warning had just lapsed.
        self._cooldowns[person_id] = _Cooldown(self._time_s - _LAPSE_S, after_leaving=True)
        return Event(time_s, "leave", self.name, person_id, dwell_s=stay.dwell_s)

    def _count_people(self, is_in_sight: bool) -> None:
        if not is_in_sight:
            self._people = None
            return
        self._people = sum(stay.seen_s == self._time_s for stay in self._stays.values())
        self._peak_people = max(self._peak_people, self._people)
        self._ticks += 1
        self._person_ticks += self._people

    def _density_per_m2(self, people: int | None) -> float | None:
        return None if people is None or not self._area_m2 else people / self._area_m2

    def _prolong(self, cooldown: _Cooldown, latest: Event) -> None:
        if cooldown.after_leaving:
            return
        has_lapsed = cooldown.warning is None or self._time_s - cooldown.since_s > _LAPSE_S
        cooldown.warning = None if has_lapsed else latest
        cooldown.since_s = self._time_s
