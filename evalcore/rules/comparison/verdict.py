"""Better, worse or cannot tell, and the plain words for it."""

from collections.abc import Iterator, Mapping, Sequence

from evalcore.rules.records.comparisons import (
    LOWER_IS_BETTER,
    METRIC_NAMES,
    Fold,
    FoldScore,
    Metric,
    Rival,
    RivalVerdict,
    SeedResult,
)
from evalcore.rules.wording import signed
from evalcore.stats.difference import Difference

_FEW_ROWS = 50


def verdict_of(delta: Difference, metric: Metric) -> RivalVerdict:
    if delta.low is None or delta.high is None or delta.low <= 0 <= delta.high:
        return "cannot_tell"
    return "better" if (delta.low > 0) != (metric in LOWER_IS_BETTER) else "worse"


def winner_of(challengers: Mapping[str, Rival], metric: Metric) -> str | None:
    """Of those that are better, the one furthest ahead. One that completed every fold comes first."""
    better = [rival for rival in challengers.values() if rival.verdict == "better"]
    best = max(better, key=lambda rival: (not rival.failure, abs(rival.delta[metric].value or 0)), default=None)
    return best.name if best else None


def in_words(name: str, verdict: RivalVerdict, delta: Difference, metric: Metric, seeds: Sequence[SeedResult]) -> str:
    what = METRIC_NAMES[metric]
    if delta.value is None or delta.low is None or delta.high is None:
        return f"Cannot tell whether {name} is better: {what} has no interval ({delta.reason})."
    value, low, high = signed(delta.value, delta.low, delta.high)
    hint = "; lower is better" if metric in LOWER_IS_BETTER else ""
    evidence = f"its {what} differs from the champion's by {value} (95% interval {low} to {high}{hint})."
    text = {
        "better": f"{name} is better: {evidence}",
        "worse": f"{name} is worse: {evidence}",
        "cannot_tell": f"Cannot tell whether {name} is better: {evidence} That does not show them to be equal.",
    }[verdict]
    if differing := sum(seed.verdict != verdict for seed in seeds):
        text += f" That is the mean of {len(seeds)} seeds, of which {differing} alone would give another verdict."
    return text


def conclusion(challengers: Mapping[str, Rival], winner: str | None, folds: Sequence[Fold], development: bool) -> str:
    weeks = f"the {len(folds)} test weeks to {folds[-1].test}" if len(folds) > 1 else f"the test week {folds[0].test}"
    if winner:
        text = f"On {weeks}, {challengers[winner].summary} Promoting it is a person's decision."
        if broken := [limit.rule for limit in challengers[winner].acceptance if limit.verdict == "breach"]:
            text += f" It breaches the acceptance limit on {' and '.join(broken)}."
        if challengers[winner].failure:
            text += " It did not complete every fold."
    elif not any(rival.metrics for rival in challengers.values()):
        return "No challenger completed a fold, so nothing was compared. Each one's failure says why."
    elif all(rival.verdict == "worse" for rival in challengers.values()):
        text = f"Keep the champion: on {weeks}, every challenger is worse."
    else:
        text = f"Keep the champion for now: on {weeks}, no challenger is shown to be better."
    if development:
        text += " This is a development result: an earlier comparison has seen these weeks, so confirm it on new ones."
    return text


def caveats(folds: Sequence[Fold], challengers: int) -> Iterator[str]:
    for fold in folds:
        if fold.churners in (0, fold.rows):
            kind = "only churners" if fold.churners else "no churner"
            yield f"The test week {fold.test} has {kind}. It is left out of each metric that this leaves undefined."
    rarer = sum(min(fold.churners, fold.rows - fold.churners) for fold in folds)
    if rarer < _FEW_ROWS:
        yield f"The rarer outcome occurs in only {rarer} test rows. On so few, the intervals are too narrow to trust."
    if any(fold.basis == "after_contact" for fold in folds):
        yield (
            "People were contacted with no holdout. Those who were saved count as the champion's false alarms, which "
            "favours any challenger."
        )
    if challengers > 1:
        yield f"Each of the {challengers} challengers has its own 2.5% chance to win by luck. Confirm a narrow win."


def failures(folds: Sequence[FoldScore]) -> str | None:
    failed = [fold for fold in folds if fold.failure]
    if not failed:
        return None
    which = "every fold" if len(failed) == len(folds) else f"{len(failed)} of {len(folds)} folds"
    return f"It failed in {which}, last on {failed[-1].test}. {failed[-1].failure}"
