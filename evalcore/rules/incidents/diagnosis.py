"""Where an incident's cause seems to lie, and what the evidence of its day rules out. It is a lead, not a proof."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import fmean
from typing import Literal, get_args

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import matured, reference_of, trusted_scorecards
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import last_day, local_day
from evalcore.rules.triggers.performance import Pool, judge_roc_auc, standards

Cause = Literal["data", "label_feed", "population", "model", "costs"]
Likelihood = Literal["likely", "possible", "unknown", "ruled_out"]

_ORDER = get_args(Likelihood)
_SCORE_FAULTS = frozenset({"collapsed_scores", "reversed_scores", "misjoined_scores", "mixed_versions"})
_UNTIDY = frozenset({"bad_type", "invalid_values", "unchanged_scores"})


@dataclass(frozen=True)
class Suspect:
    cause: Cause
    likelihood: Likelihood
    why: str


@dataclass(frozen=True)
class Diagnosis:
    suspects: tuple[Suspect, ...]  # the likeliest first; empty for a pause by hand
    check: Check | None  # the batch that tells most about it
    pool: tuple[Scorecard, ...]  # the version's last trusted scorecards when it opened

    @property
    def cause(self) -> Cause | None:
        return next((each.cause for each in self.suspects if each.likelihood == "likely"), None)


def diagnose(incident: Incident, history: History, config: Config) -> Diagnosis:
    then = _known_at(incident, history, config)
    cards = matured(then, incident.version or "")
    pool = tuple(trusted_scorecards(then, incident.version or "")[-config.acceptance.pooled_batches :])
    check = next((each for each in history.checks if each.id == incident.check_id), None)
    if check:
        suspects = _of_batch(incident, check, then)
    elif incident.fault in ("manual", "restore"):
        suspects = []
    elif incident.fault == "labels":
        suspects = [
            Suspect("label_feed", "likely", "Its labels are overdue or in doubt."),
            Suspect("model", "unknown", "Without trusted labels, nothing shows whether it works."),
        ]
    else:
        suspects = _of_record(pool, cards, incident.version or "", then, config)
        if incident.fault == "economic":
            suspects = _with_costs(incident, suspects)
    telling = (
        then.batches[pool[-1].batch_date]
        if pool and suspects
        else then.batches.get(max(then.batches, default=date.min))
    )
    return Diagnosis(tuple(sorted(suspects, key=lambda each: _ORDER.index(each.likelihood))), check or telling, pool)


def _known_at(incident: Incident, history: History, config: Config) -> History:
    """Only a scorecard's last revision is at hand, so a revised one counts from the end of its window."""
    day = local_day(incident.at, config.zone)
    cards = {
        check_id: card
        for check_id, card in history.scorecards.items()
        if card.at <= incident.at or (card.revision > 1 and last_day(card.batch_date, card.days) < day)
    }
    return replace(history.as_of(incident.at), scorecards=cards)


def _of_batch(incident: Incident, check: Check, then: History) -> list[Suspect]:
    codes = {finding.code for finding in check.pauses}
    before = then.batches.get(check.compared_with) if check.compared_with else None
    if incident.rule == "bad_list":
        data = Suspect("data", "likely", "The list breaks the cap, the threshold or the cooldown.")
    elif check.clean:
        data = Suspect("data", "ruled_out", "The batch passed every check of its data.")
    else:
        data = Suspect("data", "likely", "The batch itself failed its checks, before any outcome was known.")
    if incident.fault == "version":
        model = Suspect("model", "likely", f"The scores come from model {check.version!r}, which nobody had approved.")
    elif before and before.version != check.version:
        model = Suspect("model", "possible", f"The model changed from {before.version!r} to {check.version!r}.")
    elif codes & _SCORE_FAULTS or check.score_drift.verdict == "breach":
        model = Suspect("model", "possible", "The scores changed too. Bad inputs or the scoring job can both do that.")
    elif check.score_drift.verdict == "ok":
        model = Suspect("model", "ruled_out", "The version is unchanged, and its scores look like the reference's.")
    else:
        model = Suspect("model", "unknown", f"The scores were not compared: {check.score_drift.reason}.")
    if moved := _moved([check]):
        population = Suspect("population", "possible", f"Columns with no fault have moved too: {moved}.")
    elif "row_count" in codes:
        population = Suspect("population", "possible", "The number of customers changed, which may be real.")
    elif _compared([check]):
        population = Suspect("population", "ruled_out", "No column without a fault has moved.")
    else:
        population = Suspect("population", "unknown", "No feature could be compared with a reference.")
    return [data, Suspect("label_feed", "ruled_out", "The Sunday check reads no labels."), population, model]


def _of_record(
    pool: Sequence[Scorecard], cards: Sequence[Scorecard], version: str, then: History, config: Config
) -> list[Suspect]:
    if not pool:
        causes: tuple[Cause, ...] = ("data", "label_feed", "population", "model")
        return [Suspect(cause, "unknown", "No batch of this model had matured.") for cause in causes]
    checks = [then.batches[card.batch_date] for card in pool]
    untidy = [each for check in checks for each in check.findings if each.code in _UNTIDY and each.action == "review"]
    data = (
        Suspect("data", "possible", f"The batches passed, but with a finding: {untidy[-1].message}")
        if untidy
        else Suspect("data", "ruled_out", f"All {len(pool)} batches behind the verdict passed their checks.")
    )
    reference = [then.scorecards.get(check.id) for check in reference_of(then, version)]
    usual, now = _churn([card for card in reference if card and card not in pool]), _churn(pool)
    factor = config.acceptance.calibration
    shifted = bool(usual and now is not None and not usual / factor <= now <= usual * factor)
    rates = f"Churn is {now:.1%}, against {usual:.1%} in the reference weeks." if usual and now is not None else ""

    if doubted := [card for card in cards if card.doubt and card.batch_date >= pool[0].batch_date]:
        why = f"The labels of {doubted[-1].batch_date} are in doubt, and were left out: {doubted[-1].doubt}."
        feed = Suspect("label_feed", "possible", why)
    elif shifted:
        feed = Suspect("label_feed", "possible", f"{rates} Lost or extra events would look the same.")
    else:
        why = f"It covers every window behind the verdict, and none of them is in doubt. {rates}"
        feed = Suspect("label_feed", "ruled_out", why.strip())

    if moved := _moved(checks):
        population = Suspect("population", "likely", f"These columns moved in at least half of the batches: {moved}.")
    elif shifted:
        population = Suspect("population", "likely", rates)
    elif _compared(checks):
        steady = f", and churn is within a factor of {factor:g} of the reference's" if rates else ""
        population = Suspect("population", "ruled_out", f"No column has moved for long{steady}.")
    else:
        population = Suspect("population", "unknown", "No feature could be compared with a reference.")

    ranking = judge_roc_auc(Pool(pool), standards(then, version, config))
    explained = population.likelihood == "likely"
    if ranking.verdict == "breach":
        model = Suspect("model", "possible" if explained else "likely", f"It ranks worse than it did. {ranking.text}")
    elif ranking.verdict == "unknown":
        model = Suspect("model", "unknown", ranking.text)
    elif explained:
        model = Suspect("model", "ruled_out", f"Its ranking is not shown to be worse. {ranking.text}")
    else:
        why = f"Its ranking is not shown to be worse, so it may never have met this limit. {ranking.text}"
        model = Suspect("model", "possible", why)
    return [data, feed, population, model]


def _with_costs(incident: Incident, suspects: list[Suspect]) -> list[Suspect]:
    economics = incident.economics
    if economics.break_even >= 1:
        cleared = [Suspect(each.cause, "ruled_out", "Not even a perfect list would pay.") for each in suspects]
        return [Suspect("costs", "likely", "A contact costs at least what a certain churner is worth."), *cleared]
    if incident.rule == "net_loss":
        why = "By the holdout, the offer keeps too few customers to cover its cost."
        return [Suspect("costs", "likely", why), *suspects]
    explained = any(each.likelihood == "likely" for each in suspects)
    why = f"At these costs a list needs a precision of {economics.break_even:.2f} to pay."
    return [Suspect("costs", "possible" if explained else "likely", why), *suspects]


def _moved(checks: Sequence[Check]) -> str:
    """The features without a fault that drifted in at least half of these batches."""
    faulty = {finding.column for check in checks for finding in check.pauses}
    weeks = Counter(each.column for check in checks for each in check.feature_drift if each.verdict == "breach")
    names = [name for name, count in weeks.most_common() if 2 * count >= len(checks) and name not in faulty]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _compared(checks: Sequence[Check]) -> bool:
    return any(each.verdict != "unknown" and not each.calendar for check in checks for each in check.feature_drift)


def _churn(cards: Sequence[Scorecard]) -> float | None:
    rates = [card.metrics.churn_rate.value for card in cards if not card.doubt]
    known = [rate for rate in rates if rate is not None]
    return fmean(known) if known else None
