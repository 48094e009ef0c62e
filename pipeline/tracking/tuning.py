"""The tracker's constants. One set serves every camera; lengths are in box heights, so scale does not matter."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Standard deviations: of a detection's centre and size, and of what a second of walking adds to them.
    centre_noise: float = 0.03
    size_noise: float = 0.06
    acceleration: float = 0.17
    wander: float = 0.035
    growth: float = 0.03
    size_wander: float = 0.08
    first_speed: float = 0.7
    foreshortening: float = 0.4  # of vertical motion, for upright people on unknown ground
    doubt_per_missing_score: float = 2.0
    # What a match gains and costs. It is made only if the sum is positive.
    match_bonus: float = 1.0
    overlap_gain: float = 1.5
    distance_cost: float = 0.05
    vagueness_cost: float = 0.1
    height_cost: float = 2.0
    score_gain: float = 0.5
    colour_cost: float = 2.0
    usual_colour_distance: float = 0.2
    # Scores.
    weak: float = 0.1
    strong: float = 0.5
    weak_overlap: float = 0.4
    birth: float = 0.55
    confirming_evidence: float = 0.45
    # How long someone who is not detected is still believed present.
    coast_s: float = 0.2
    hidden_coast_s: float = 1.0
    hidden_share: float = 0.4
    coast_doubt: float = 0.15
