"""The pages that a store should have, and how each one's view is built from the ledger."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any

from evalcore.jobs.programme import Programme
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.pages import analyses, names
from evalcore.reports.pages.analysis_view import AnalysisView
from evalcore.reports.pages.batch import BatchView, Matured, Standing, batch_view, later_check
from evalcore.reports.pages.comparison import comparison_view
from evalcore.reports.pages.drift import DriftView, drift_view, moved_columns
from evalcore.reports.pages.effect import effect_view
from evalcore.reports.pages.incident import IncidentView, incident_view
from evalcore.reports.pages.index import AnalysisLink, IndexView, index_view
from evalcore.reports.pages.runbook import runbook_view
from evalcore.rules.checks.grounds import Grounds, grounds_of, later_checks
from evalcore.rules.contact.prices import floor_of
from evalcore.rules.gate import Handout, handout, releases_needed
from evalcore.rules.incidents.answers import answers_of
from evalcore.rules.incidents.diagnosis import diagnose
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.analyses import Replay, ThresholdAdvice
from evalcore.rules.records.answers import Answers
from evalcore.rules.records.checks import Check
from evalcore.rules.records.comparisons import Comparison
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import EarlyScore, ErrorSample, Measurement, Scorecard
from evalcore.rules.triggers.catalogue import TRIGGERS, alerts_of
from evalcore.rules.triggers.declaration import Present
from evalcore.store.database import Store

Result = ThresholdAdvice | Effect | Replay


@dataclass(frozen=True)
class _AnalysisPage:
    name: str  # of the page, and of its template
    title: str
    view: Callable[[Any], AnalysisView[Any]]


_ANALYSES: dict[type[Any], _AnalysisPage] = {
    ThresholdAdvice: _AnalysisPage(names.THRESHOLD, "Threshold", analyses.threshold_view),
    Effect: _AnalysisPage(names.EFFECT, "Effect of contact", effect_view),
    Replay: _AnalysisPage(names.REPLAY, "Replay", analyses.replay_view),
}


def _as_it_is(view: object) -> object:
    return view


@dataclass(frozen=True)
class Page:
    """One page. Its content is built on every run, and the page is rendered when that differs from the last.

    The content is the view itself, except for a batch and its drift, where `view_of` builds the view from it alone.
    Where the content is slow to fingerprint, `key_of` gives a value that changes with it and is quicker.
    """

    name: str
    template: str
    content: Callable[[], Any]
    view_of: Callable[[Any], object] = _as_it_is
    key_of: Callable[[Any], object] = _as_it_is


@dataclass(frozen=True)
class _DriftContent:
    """All that a drift page's view is built from."""

    check: Check
    grounds: Grounds
    again: bool
    drilldown: str | None


@dataclass(frozen=True)
class _BatchContent:
    """All that a batch's view is built from. The profiles, curves and samples that these records name never change."""

    check: Check
    standing: Standing
    grounds: Grounds
    later: tuple[Check, Grounds] | None
    early: EarlyScore | None
    card: Scorecard | None
    private: tuple[str, ...]  # columns whose values no error sample shows


class Site:
    """A programme's ledger at one moment, as pages. `always_mask` hides ids whatever `reports.mask_ids` says."""

    def __init__(self, programme: Programme, now: datetime, *, always_mask: bool = False) -> None:
        self._masked = always_mask or programme.config.reports.mask_ids
        self._store, self._config, self._now = programme.store, programme.config, now
        self._results: list[Result] = []  # the latest of each kind
        with self._store.read() as ledger:
            self.history = ledger.history()
            self._comparisons = ledger.analyses(Comparison)
            for kind in _ANALYSES:
                self._results += ledger.analyses(kind, latest=True).values()
        self._incidents = self.history.entries(Incident)
        self._present = Present(self.history, now, self._config)

    def pages(self, drilldowns: Collection[str]) -> Iterator[Page]:
        """Every page but the drill-downs, of which `drilldowns` names those that exist. The index is last."""
        yield Page(names.RUNBOOK, "runbook.html", partial(runbook_view, TRIGGERS, self._config.triggers))
        for check in self.history.batches.values():
            yield Page(
                names.batch_page(check.batch_date),
                "batch.html",
                partial(self._batch_content, check),
                view_of=partial(_batch_view, self._store),
                key_of=_batch_key,
            )
        for check in drifted_checks(self.history):
            drift = partial(self._drift_content, check, drilldowns)
            yield Page(
                names.drift_page(check.batch_date, check.id), "drift.html", drift, partial(_drift_view, self._store)
            )
        for result in self._results:
            name = _ANALYSES[type(result)].name
            yield Page(name, name, partial(self._analysis, result))
        for number, comparison in self._comparisons.items():
            yield Page(
                names.comparison_page(number),
                "comparison.html",
                partial(comparison_view, number, comparison, self.history),
            )
        for incident in self._incidents:
            yield Page(names.incident_page(incident.id), "incident.html", partial(self._incident, incident))
        yield Page(names.INDEX, "index.html", self._index)

    @cached_property
    def answers(self) -> Answers:
        """The three answers of the index and of the summary."""
        followed = next((result for result in self._results if isinstance(result, Effect)), None)
        return answers_of(self._present, self._situation, handout=self._handout(), followed=followed)

    @cached_property
    def _later(self) -> dict[date, Check]:
        return later_checks(self.history)

    def _grounds(self, check: Check) -> Grounds:
        return grounds_of(check, self.history, self._config.drift)

    @cached_property
    def _situation(self) -> Situation:
        """The situation now, stamped with the start of the day, so that a view does not change with the clock alone."""
        situation = situation_of(self.history, self._now, self._config, tuple(alerts_of(self._present)))
        return replace(situation, at=self._config.schedule.instant(self._present.today))

    def _index(self) -> IndexView:
        links = []
        for result in self._results:
            page = _ANALYSES[type(result)]
            links.append(AnalysisLink(page.name, page.title, at=result.at, summary=result.summary))
        for number, comparison in reversed(self._comparisons.items()):
            name = names.comparison_page(number)
            links.append(AnalysisLink(name, f"Comparison {number}", at=comparison.at, summary=comparison.summary))
        return index_view(self._present, self._situation, answers=self.answers, analyses=links)

    def _handout(self) -> Handout:
        """Whom the gate would hand out now."""
        if not self._situation.open:
            return Handout(self._situation.reasons)
        releases = releases_needed(self.history, self._situation.batch, self._config)
        with self._store.read() as ledger:
            listings = ledger.listings([release.check_id for release in releases])
        return handout(self.history, listings, self._now, self._config)

    def _analysis(self, result: Result) -> AnalysisView[Any]:
        batch_dates = result.batch_dates if isinstance(result, ThresholdAdvice) else ()
        cards = [self.history.scorecards.get(self.history.batches[day].id) for day in batch_dates]
        bases = sorted({card.basis for card in cards if card})
        return replace(_ANALYSES[type(result)].view(result), bases=tuple(bases))

    def _incident(self, incident: Incident) -> IncidentView:
        diagnosis = diagnose(incident, self.history, self._config)
        profiles = None
        if diagnosis.check:
            profiles = load_profiles(self._store, self._grounds(diagnosis.check))
        return incident_view(incident, self._present, self._situation, diagnosis=diagnosis, profiles=profiles)

    def _drift_content(self, check: Check, drilldowns: Collection[str]) -> _DriftContent:
        drilldown = names.drilldown_page(check.batch_date, check.id)
        again = check.id != self.history.batches[check.batch_date].id
        return _DriftContent(check, self._grounds(check), again, drilldown if drilldown in drilldowns else None)

    def _batch_content(self, check: Check) -> _BatchContent:
        history, config, later = self.history, self._config, self._later.get(check.batch_date)
        standing = Standing(
            released=check.batch_date in history.released,
            pruned=check.batch_date < history.pruned_before,
            incidents=tuple(incident.id for incident in self._incidents if incident.batch_date == check.batch_date),
            floor=floor_of(check, config),
            horizon_days=config.labels.horizon_days,
            masked=self._masked,
        )
        return _BatchContent(
            check=check,
            standing=standing,
            grounds=self._grounds(check),
            later=(later, self._grounds(later)) if later else None,
            early=history.early_scores.get(check.id),
            card=history.scorecards.get(check.id),
            private=config.contact.columns if self._masked else (),
        )


def _batch_key(content: _BatchContent) -> dict[str, object]:
    """The content with a name in place of each large record, since a stored record never changes.

    The times and digests tell it from a record that had the same number before the ledger was restored.
    """
    key = dict(vars(content))
    for name, part in key.items():
        if isinstance(part, Check):
            key[name] = part.id, part.at, part.data_digest, part.policy_digest
        elif isinstance(part, Measurement):
            key[name] = part.revision, part.at, part.outcomes_digest, part.policy_digest
    return key


def _batch_view(store: Store, content: _BatchContent) -> BatchView:
    """Loads a batch's bulky records. Doing so for every batch on every run would slow each command."""
    card, matured = content.card, None
    if card:
        with store.read() as ledger:
            errors = () if content.standing.pruned else ledger.error_samples(card)
            errors = tuple(_without(content.private, sample) for sample in errors)
            revisions = ledger.revisions(card.check_id)[: card.revision] if card.revision > 1 else [card]
            matured = Matured(card, ledger.curves(card), errors=errors, revisions=tuple(revisions))
    profiles, later = load_profiles(store, content.grounds), None
    if content.later:
        check, grounds = content.later
        later = later_check(check, load_profiles(store, grounds))
    return batch_view(content.check, content.standing, profiles, early=content.early, matured=matured, later=later)


def _drift_view(store: Store, content: _DriftContent) -> DriftView:
    profiles = load_profiles(store, content.grounds)
    return drift_view(content.check, profiles, again=content.again, drilldown=content.drilldown)


def _without(columns: Collection[str], sample: ErrorSample) -> ErrorSample:
    """A contact column may also be a feature, and is still the sender's alone."""
    return replace(sample, features={name: value for name, value in sample.features.items() if name not in columns})


def drifted_checks(history: CheckHistory) -> list[Check]:
    """The checks that have a drift page, oldest first: of those of record, and of the newest of each date."""
    checks = [*history.batches.values(), *later_checks(history).values()]
    return sorted(filter(moved_columns, checks), key=lambda check: (check.batch_date, check.id))


def load_profiles(store: Store, grounds: Grounds) -> Profiles:
    """The columns of a check, and of those that it was held against."""
    others = [*grounds.reference.values(), *grounds.score_reference.values(), *grounds.previous.values()]
    with store.read() as ledger:
        profiles = ledger.profiles({grounds.own, *others})
    return Profiles(
        own=profiles[grounds.own],
        reference={day: profiles[check_id] for day, check_id in grounds.reference.items()},
        score_reference={day: profiles[check_id] for day, check_id in grounds.score_reference.items()},
        previous=next((profiles[check_id] for check_id in grounds.previous.values()), None),
        limits=grounds.limits,
    )
