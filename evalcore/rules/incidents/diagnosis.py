"""Where an incident's cause seems to lie, and what the evidence of its day rules out. It is a lead, not a proof."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean
from typing import Literal, get_args

from evalcore.config.schema import Config
from evalcore.rules.models.record import matured
from evalcore.rules.models.reference import reference_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact, fact, left_out, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import Schedule, last_day
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.early_stop import EARLY_STOP
from evalcore.rules.triggers.performance import judge_roc_auc

Cause = Literal["data", "label_feed", "population", "model", "costs"]
Likelihood = Literal["likely", "possible", "unknown", "ruled_out"]

_SCORE_FAULTS = ("collapsed_scores", "reversed_scores", "misjoined_scores", "mixed_versions")
_UNTIDY = ("bad_type", "invalid_values", "unchanged_scores")
_COLUMNS_NAMED = 5


@dataclass(frozen=True)
class Suspect:
    """One possible cause of an incident, and what speaks for or against it."""

    cause: Cause
    likelihood: Likelihood
    why: Fact


@dataclass(frozen=True)
class Diagnosis:
    """The possible causes of an incident, and the records that they were judged from."""

    suspects: tuple[Suspect, ...]  # the likeliest first; empty for a pause by hand
    check: Check | None  # the batch that tells most about it
    pool: tuple[Scorecard, ...]  # the last trusted scorecards when it opened

    @property
    def cause(self) -> Cause | None:
        """The likely cause, if there is one."""
        return next((suspect.cause for suspect in self.suspects if suspect.likelihood == "likely"), None)


def diagnose(incident: Incident, history: History, config: Config) -> Diagnosis:
    """Weighs each possible cause by what was known when the incident opened."""
    then = Present(_known_at(incident, history, config.schedule), incident.at, config)
    batches = list(then.history.batches.values())
    pool = tuple(then.pool_of(then.trusted).cards)
    telling = batches[-1] if batches else None
    suspects: list[Suspect] = []
    if incident.check_id:
        telling = history.checks_by_id[incident.check_id]
        suspects = _of_batch(incident, telling, then.history)
    elif incident.fault == "labels":
        suspects = [
            Suspect("label_feed", "likely", fact("cause.no_labels")),
            Suspect("model", "unknown", fact("cause.model_unseen")),
        ]
    elif incident.rule == EARLY_STOP.code:
        # No matured batch shows this fault yet, so the lists that were projected tell most about it.
        pool, last = (), incident.readings[-1].batch_date
        suspects = _of_first_days(incident.readings[-1].first or last, last, then)
    elif incident.fault in ("performance", "economic"):
        telling = then.history.batches[pool[-1].batch_date] if pool else telling
        suspects = _of_record(pool, then)
        if incident.fault == "economic":
            suspects = _with_costs(incident, suspects)
    suspects.sort(key=lambda suspect: get_args(Likelihood).index(suspect.likelihood))
    return Diagnosis(tuple(suspects), telling, pool)


def _known_at(incident: Incident, history: History, schedule: Schedule) -> History:
    """Only a scorecard's last revision is at hand, so a revised one counts from the end of its window."""
    day = schedule.day_of(incident.at)
    cards = {
        check_id: card
        for check_id, card in history.scorecards.items()
        if card.at <= incident.at or (card.revision > 1 and last_day(card.batch_date, card.days) < day)
    }
    return history.as_of(incident.at).measured(cards, {}, None)


def _of_batch(incident: Incident, check: Check, then: History) -> list[Suspect]:
    if incident.rule == "bad_list":
        data = Suspect("data", "likely", fact("cause.bad_list"))
    elif check.clean:
        data = Suspect("data", "ruled_out", fact("cause.batch_passed"))
    else:
        data = Suspect("data", "likely", fact("cause.batch_failed"))

    before = then.batches.get(check.compared_with) if check.compared_with else None
    if incident.fault == "version":
        model = Suspect("model", "likely", fact("cause.unapproved", version=check.version))
    elif before and before.version != check.version:
        model = Suspect("model", "possible", fact("cause.model_changed", old=before.version, new=check.version))
    elif check.has(*_SCORE_FAULTS) or check.score_drift.verdict == "breach":
        model = Suspect("model", "possible", fact("cause.scores_changed"))
    elif check.score_drift.verdict == "ok":
        model = Suspect("model", "ruled_out", fact("cause.scores_steady"))
    else:
        model = Suspect("model", "unknown", fact("cause.scores_not_compared", reason=check.score_drift.reason))

    moved = _moved([check])
    if moved:
        population = Suspect("population", "possible", fact("cause.others_moved", columns=moved))
    elif check.has("row_count"):
        population = Suspect("population", "possible", fact("cause.rows_changed"))
    elif _compared([check]):
        population = Suspect("population", "ruled_out", fact("cause.no_other_moved"))
    else:
        population = Suspect("population", "unknown", fact("cause.not_compared"))
    return [data, Suspect("label_feed", "ruled_out", fact("cause.reads_no_labels")), population, model]


def _of_record(pool: Sequence[Scorecard], then: Present) -> list[Suspect]:
    if not pool:
        causes: tuple[Cause, ...] = ("data", "label_feed", "population", "model")
        return [Suspect(cause, "unknown", fact("cause.nothing_matured")) for cause in causes]
    history = then.history
    checks = [history.batches[card.batch_date] for card in pool]
    reviews = [finding for check in checks for finding in check.findings if finding.action == "review"]
    untidy = [finding for finding in reviews if finding.code in _UNTIDY]
    data = Suspect("data", "ruled_out", fact("cause.batches_passed", batches=len(pool)))
    if untidy:
        data = Suspect("data", "possible", fact("cause.untidy", finding=untidy[-1].message))

    reference = [history.scorecards.get(check.id) for check in reference_of(history, None)]
    usual, churn = _churn([card for card in reference if card and card not in pool]), _churn(pool)
    factor, rates, shift = then.config.acceptance.calibration, None, None
    if usual and churn is not None:
        rates = fact("cause.churn", churn=churn, usual=usual)
        shift = None if usual / factor <= churn <= usual * factor else rates

    doubted = [card for card in matured(history, then.stream) if card.doubt and card.batch_date >= pool[0].batch_date]
    if doubted:
        why = fact("cause.labels_left_out", batch_date=doubted[-1].batch_date, doubt=doubted[-1].doubt)
        feed = Suspect("label_feed", "possible", why)
    elif shift:
        feed = Suspect("label_feed", "possible", together([shift, fact("cause.lost_events")]))
    else:
        feed = Suspect("label_feed", "ruled_out", together([fact("cause.feed_covers"), rates]))

    moved = _moved(checks)
    if moved:
        population = Suspect("population", "likely", fact("cause.columns_moved", columns=moved))
    elif shift:
        population = Suspect("population", "likely", shift)
    elif not _compared(checks):
        population = Suspect("population", "unknown", fact("cause.not_compared"))
    elif rates:
        population = Suspect("population", "ruled_out", fact("cause.steady_churn", factor=factor))
    else:
        population = Suspect("population", "ruled_out", fact("cause.steady"))
    return [data, feed, population, _model(Pool(pool), then, explained=population.likelihood == "likely")]


def _of_first_days(first: date, last: date, then: Present) -> list[Suspect]:
    checks = [check for check in then.stream if first <= check.batch_date <= last]
    earlier = [check for check in then.stream if check.batch_date < first]
    moved = _moved(checks)
    if moved:
        population = Suspect("population", "likely", fact("cause.columns_moved", columns=moved))
    elif _compared(checks):
        population = Suspect("population", "possible", fact("cause.new_reasons"))
    else:
        population = Suspect("population", "unknown", fact("cause.not_compared"))
    why = fact("cause.lift_fell")
    if earlier and checks and earlier[-1].version != checks[-1].version:
        why = together([why, fact("cause.model_changed", old=earlier[-1].version, new=checks[-1].version)])
    return [
        Suspect("data", "ruled_out", fact("cause.batches_passed", batches=len(checks))),
        Suspect("label_feed", "ruled_out", fact("cause.lift_ignores_feed")),
        population,
        Suspect("model", "possible" if moved else "likely", why),
    ]


def _model(pool: Pool, then: Present, *, explained: bool) -> Suspect:
    """`explained` says that a change in the customers is already a likely cause."""
    ranking = judge_roc_auc(pool, then)
    if ranking.verdict == "breach":
        return Suspect("model", "possible" if explained else "likely", fact("cause.ranks_worse", reading=ranking.text))
    if ranking.verdict == "unknown":
        return Suspect("model", "unknown", ranking.text)
    if explained:
        return Suspect("model", "ruled_out", fact("cause.ranks_as_before", reading=ranking.text))
    return Suspect("model", "possible", fact("cause.never_met", reading=ranking.text))


def _with_costs(incident: Incident, suspects: list[Suspect]) -> list[Suspect]:
    break_even = incident.economics.break_even
    if break_even >= 1:
        cleared = [Suspect(suspect.cause, "ruled_out", fact("cause.no_list_pays")) for suspect in suspects]
        return [Suspect("costs", "likely", fact("cause.cost_over_worth")), *cleared]
    if incident.rule == "net_loss":
        return [Suspect("costs", "likely", fact("cause.weak_offer")), *suspects]
    explained = any(suspect.likelihood == "likely" for suspect in suspects)
    why = fact("cause.break_even", break_even=break_even)
    return [Suspect("costs", "possible" if explained else "likely", why), *suspects]


def _moved(checks: Sequence[Check]) -> Fact | None:
    """The features without a fault that drifted in at least half of these batches."""
    faulty = {finding.column for check in checks for finding in check.pauses}
    weeks = Counter(drift.column for check in checks for drift in check.feature_drift if drift.verdict == "breach")
    names = [name for name, count in weeks.most_common() if 2 * count >= len(checks) and name not in faulty]
    if not names:
        return None
    return fact("names", names=tuple(names[:_COLUMNS_NAMED]), more=left_out(names, _COLUMNS_NAMED))


def _compared(checks: Sequence[Check]) -> bool:
    return any(drift.verdict != "unknown" and not drift.calendar for check in checks for drift in check.feature_drift)


def _churn(cards: Sequence[Scorecard]) -> float | None:
    rates = [card.metrics.churn_rate.value for card in cards if not card.doubt]
    known = [rate for rate in rates if rate is not None]
    return fmean(known) if known else None
