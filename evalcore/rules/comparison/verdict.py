"""Better, worse or cannot tell: each rival's verdict, the comparison's conclusion, and what limits it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalcore.rules.records.comparisons import (
    LOWER_IS_BETTER,
    Fold,
    FoldScore,
    Leak,
    Metric,
    ModelResult,
    Rival,
    RivalVerdict,
    SeedResult,
)
from evalcore.rules.records.facts import Fact, fact, first_few, together
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import decimals_needed

METRIC_NAMES: Mapping[Metric, Fact] = {
    "average_precision": fact("metric.average_precision"),
    "roc_auc": fact("metric.roc_auc"),
    "brier": fact("metric.brier"),
    "precision": fact("metric.precision"),
    "gain": fact("metric.gain"),
}
_FEW_ROWS = 50  # of the rarer outcome; with fewer, percentile intervals are too narrow
_LEAKS_TOLD = 5
_SHORTER = 0.9  # of the champion's list


def verdict_of(delta: Difference, metric: Metric) -> RivalVerdict:
    """Better or worse if the interval of challenger minus champion excludes zero. Otherwise it cannot tell."""
    if delta.low is None or delta.high is None or delta.low <= 0 <= delta.high:
        return "cannot_tell"
    if metric in LOWER_IS_BETTER:
        return "better" if delta.high < 0 else "worse"
    return "better" if delta.low > 0 else "worse"


def winner_of(challengers: Mapping[str, Rival], metric: Metric) -> str | None:
    """Of those that are better, the one furthest ahead. One that completed every fold comes first."""
    better = [rival for rival in challengers.values() if rival.verdict == "better"]
    if not better:
        return None
    return max(better, key=lambda rival: (not rival.failure, abs(rival.delta[metric].value or 0))).name


def rival_summary(name: str, delta: Difference, *, metric: Metric, seeds: Sequence[SeedResult]) -> Fact:
    """A rival's verdict with its evidence, and whether any seed alone would give another."""
    metric_name = METRIC_NAMES[metric]
    if delta.value is None or delta.low is None or delta.high is None:
        return fact("rival.no_interval", name=name, metric=metric_name, reason=delta.reason)
    value, low, high = _signed(delta.value, delta.low, delta.high)
    if metric in LOWER_IS_BETTER:
        evidence = fact("rival.differs_lower_better", metric=metric_name, value=value, low=low, high=high)
    else:
        evidence = fact("rival.differs", metric=metric_name, value=value, low=low, high=high)

    verdict = verdict_of(delta, metric)
    if verdict == "better":
        parts = [fact("rival.better", name=name, evidence=evidence)]
    elif verdict == "worse":
        parts = [fact("rival.worse", name=name, evidence=evidence)]
    else:
        parts = [fact("rival.cannot_tell", name=name, evidence=evidence)]
    differing = sum(seed.verdict != verdict for seed in seeds)
    if differing:
        parts.append(fact("rival.seeds_disagree", seeds=len(seeds), differing=differing))
    return together(parts)


def withheld(rival: Rival, leaks: Sequence[Leak]) -> Rival:
    """The rival without its verdict, and with the leaks and their remedy in its place."""
    columns = tuple(leak.column for leak in leaks)
    if rival.kind == "shadow":
        remedy = fact("leak.mend_shadow", columns=columns)
    else:
        remedy = fact("leak.mend_features", columns=columns)
    evidence = first_few([_leak_evidence(leak) for leak in leaks], _LEAKS_TOLD)
    return replace(
        rival,
        verdict="withheld",
        summary=fact("rival.withheld", name=rival.name, evidence=evidence, remedy=remedy),
        seeds=tuple(replace(seed, verdict="withheld") for seed in rival.seeds),
        acceptance=(),
        leaks=tuple(leaks),
    )


def empty_lists(challengers: Mapping[str, Rival]) -> Iterator[Fact]:
    """A note for each trained challenger that found no threshold in some fold, and so listed nobody there."""
    for rival in challengers.values():
        without = sum(fold.threshold is None and not fold.failure for fold in rival.folds)
        if without:
            yield fact("compare.no_threshold", name=rival.name, without=without, folds=len(rival.folds))


def shorter_lists(challengers: Mapping[str, Rival], champion: ModelResult, metric: Metric) -> Iterator[Fact]:
    """A note for each challenger that wins on precision with shorter lists, which are more precise as a rule."""
    for rival in challengers.values():
        size, usual = rival.list_size, champion.list_size
        if metric == "precision" and rival.verdict == "better" and size and usual and size < _SHORTER * usual:
            yield fact("compare.shorter_lists", name=rival.name, size=size, champion_size=usual)


def rival_failure(folds: Sequence[FoldScore]) -> Fact | None:
    """How many folds a rival failed in, and why it failed in the last of them. None if it completed them all."""
    failed = [fold for fold in folds if fold.failure]
    if not failed:
        return None
    last = failed[-1]
    if len(failed) == len(folds):
        return fact("rival.failed_every_fold", batch_date=last.test, failure=last.failure)
    return fact(
        "rival.failed_some_folds", failed=len(failed), folds=len(folds), batch_date=last.test, failure=last.failure
    )


def conclusion(
    challengers: Mapping[str, Rival], folds: Sequence[Fold], *, winner: str | None, development: bool
) -> Fact:
    """The whole comparison's result: the winner, or why the champion stays."""
    if not any(rival.metrics for rival in challengers.values()):
        return fact("compare.none_completed")
    if len(folds) > 1:
        tested = fact("compare.test_batches", count=len(folds), last=folds[-1].test)
    else:
        tested = fact("compare.test_batch", batch_date=folds[0].test)

    leaking = [rival for rival in challengers.values() if rival.leaks]
    if winner:
        rival = challengers[winner]
        parts = [fact("compare.winner", tested=tested, verdict=rival.summary), *_reservations(rival)]
    elif all(rival.verdict == "worse" for rival in challengers.values()):
        parts = [fact("compare.all_worse", tested=tested)]
    else:
        parts = [fact("compare.none_better", tested=tested)]
    if leaking:
        columns = dict.fromkeys(leak.column for rival in leaking for leak in rival.leaks)
        parts.append(fact("compare.withheld", names=tuple(rival.name for rival in leaking), columns=tuple(columns)))
    if development:
        parts.append(fact("compare.development"))
    return together(parts)


def caveats(folds: Sequence[Fold], challengers: int) -> Iterator[Fact]:
    """What limits a comparison of that many challengers on these folds."""
    for fold in folds:
        if not fold.churners:
            yield fact("compare.no_churner", batch_date=fold.test)
        elif fold.churners == fold.rows:
            yield fact("compare.only_churners", batch_date=fold.test)
    rarer = sum(min(fold.churners, fold.rows - fold.churners) for fold in folds)
    if rarer < _FEW_ROWS:
        yield fact("compare.few_outcomes", rows=rarer)
    if any(fold.basis == "after_contact" for fold in folds):
        yield fact("compare.after_contact")
    if challengers > 1:
        yield fact("compare.several_challengers", count=challengers)


def _leak_evidence(leak: Leak) -> Fact:
    churn, elsewhere = leak.churn.value, leak.elsewhere.value
    if leak.at_first:
        first = leak.at_first.value
        return fact("leak.early", column=leak.column, group=leak.group, first=first, later=churn, elsewhere=elsewhere)
    return fact(
        "leak.certain",
        column=leak.column,
        group=leak.group,
        churn=churn,
        elsewhere=elsewhere,
        share=leak.share_of_churners,
    )


def _reservations(winner: Rival) -> Iterator[Fact]:
    breached = [limit.rule for limit in winner.acceptance if limit.verdict == "breach"]
    if breached:
        rules: Fact | str = breached[0]
        for rule in breached[1:]:
            rules = fact("compare.and", first=rules, second=rule)
        yield fact("compare.breaches", rules=rules)
    if winner.failure:
        yield fact("compare.incomplete")


def _signed(*values: float) -> list[Fact | int]:
    """Differences that are told with their signs and the same decimals. An exact zero has neither."""
    decimals = decimals_needed(*values)
    return [fact("rival.signed", value=value, decimals=decimals) if value else 0 for value in values]
