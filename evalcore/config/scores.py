"""The two kinds of score, and which numbers each allows. It uses no arrays, as the gate reads the config."""

from typing import Literal

ScoreKind = Literal["probability", "rank"]

# The lowest and highest valid score. A rank beyond these counts as infinite, so that differences cannot overflow.
SCORE_RANGES: dict[ScoreKind, tuple[float, float]] = {"probability": (0, 1), "rank": (-1e300, 1e300)}

USE_RANK = 'If the scores are points, deciles or margins, and higher is riskier, set batches.score_is = "rank".'


def threshold_mistake(threshold: float, kind: ScoreKind) -> str | None:
    """The remedy, if no score of this kind can equal the threshold."""
    lowest, highest = SCORE_RANGES[kind]
    if lowest <= threshold <= highest:
        return None
    return "give a finite number." if kind == "rank" else f"give a score from 0 to 1. {USE_RANK}"
