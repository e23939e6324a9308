"""The pages that a store should have. Each names its inputs cheaply, and loads its records only if it is built."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from evalcore.config.schema import Config
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.pages import analyses, names
from evalcore.reports.pages.batch import BatchView, Matured, Standing, batch_view
from evalcore.reports.pages.comparison import comparison_view
from evalcore.reports.pages.incident import IncidentView, incident_view
from evalcore.reports.pages.index import AnalysisLink, IndexView, index_view
from evalcore.rules.incidents.diagnosis import diagnose
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice
from evalcore.rules.records.checks import Check
from evalcore.rules.records.comparisons import Comparison
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.store.database import Store

_ANALYSES: dict[type[Any], tuple[str, str, Callable[[Any], analyses.AnalysisView[Any]]]] = {
    ThresholdAdvice: (names.THRESHOLD, "Threshold", analyses.threshold_view),
    Effect: (names.EFFECT, "Effect of contact", analyses.effect_view),
    Replay: (names.REPLAY, "Replay", analyses.replay_view),
}


@dataclass(frozen=True)
class Page:
    name: str
    template: str
    inputs: object  # the ledger is append-only, so ids and counts stand for its records
    view: Callable[[], object]


@dataclass(frozen=True)
class Site:
    store: Store
    now: datetime
    config: Config
    history: History
    results: Mapping[int, ThresholdAdvice | Effect | Replay]  # the latest of each kind
    comparisons: Mapping[int, Comparison]

    def pages(self, drilldowns: Collection[str]) -> Iterator[Page]:
        """Each comes after the pages that it links to, the index aside."""
        history = self.history
        yield Page(names.RUNBOOK, "runbook.html", (), lambda: ())
        incidents = history.entries(Incident)
        for check in history.batches.values():
            yield self._batch_page(check, incidents, drilldowns)
        for number, result in self.results.items():
            name = _ANALYSES[type(result)][0]
            yield Page(name, name, (number, result.at), partial(self._analysis, result))
        for number, found in self.comparisons.items():
            build = partial(comparison_view, number, found)
            yield Page(names.comparison_page(number), "comparison.html", found.at, build)
        for incident in incidents:
            yield Page(
                names.incident_page(incident.id), "incident.html", self._state, partial(self._incident, incident)
            )
        yield Page(names.INDEX, "index.html", (self._state, [*self.results], [*self.comparisons]), self._index)

    @cached_property
    def _state(self) -> object:
        """All that the gate and the alerts follow from. Apart from overrides, they change with the day alone."""
        history, feed = self.history, self.history.feed
        measured = (history.scorecards, history.early_scores)
        return (
            self.config.schedule.day_of(self.now),
            self.config.digest,
            [(len(each), each[-1].at) for each in (history.checks, history.journal, history.releases) if each],
            len(history.permits),
            [sum(each.revision for each in kind.values()) for kind in measured],
            feed and (feed.complete_through, feed.furthest, feed.findings),
        )

    @cached_property
    def _situation(self) -> Situation:
        return situation_of(self.history, self.now, self.config)

    def _index(self) -> IndexView:
        found = [(*_ANALYSES[type(each)][:2], each.at, each.summary) for each in self.results.values()]
        for number, each in reversed([*self.comparisons.items()]):
            found.append((names.comparison_page(number), f"Comparison {number}", each.at, each.summary))
        return index_view(self.history, self._situation, tuple(AnalysisLink(*each) for each in found), self.config)

    def _analysis(self, result: ThresholdAdvice | Effect | Replay) -> analyses.AnalysisView[Any]:
        batch_dates = result.batch_dates if isinstance(result, ThresholdAdvice) else ()
        cards = (self.history.scorecards.get(self.history.batches[day].id) for day in batch_dates)
        return replace(_ANALYSES[type(result)][2](result), bases=tuple(sorted({card.basis for card in cards if card})))

    def _incident(self, incident: Incident) -> IncidentView:
        diagnosis = diagnose(incident, self.history, self.config)
        profiles = self._profiles(diagnosis.check) if diagnosis.check else None
        return incident_view(incident, diagnosis, profiles, self.history, self._situation, self.config)

    def _batch_page(self, check: Check, incidents: list[Incident], drilldowns: Collection[str]) -> Page:
        history, drilldown = self.history, names.drilldown_page(check.batch_date, check.id)
        standing = Standing(
            released=check.batch_date in history.released,
            pruned=check.batch_date < history.pruned_before,
            drilldown=drilldown if drilldown in drilldowns else None,
            incidents=tuple(each.id for each in incidents if each.batch_date == check.batch_date),
            floor=self.config.precision_floor,
            horizon_days=self.config.labels.horizon_days,
            masked=self.config.reports.mask_ids,
        )
        measured = (kind.get(check.id) for kind in (history.scorecards, history.early_scores))
        compared = [history.batches[day].id for day in (*check.reference, check.compared_with) if day]
        inputs = (check.id, check.at, standing, compared, [each and (each.revision, each.at) for each in measured])
        return Page(names.batch_page(check.batch_date), "batch.html", inputs, partial(self._batch, check, standing))

    def _batch(self, check: Check, standing: Standing) -> BatchView:
        matured = None
        if card := self.history.scorecards.get(check.id):
            with self.store.read() as ledger:
                errors = () if standing.pruned else ledger.error_samples(card)
                revisions = ledger.revisions(check.id) if card.revision > 1 else [card]
                matured = Matured(card, ledger.curves(card), errors, tuple(revisions))
        return batch_view(check, standing, self._profiles(check), self.history.early_scores.get(check.id), matured)

    def _profiles(self, check: Check) -> Profiles:
        reference = [self.history.batches[day].id for day in check.reference]
        previous = [self.history.batches[day].id for day in [check.compared_with] if day]
        with self.store.read() as ledger:
            found = ledger.profiles([check.id, *reference, *previous])
        return Profiles(
            found[check.id], tuple(found[each] for each in reference), found[previous[0]] if previous else None
        )


def site_of(store: Store, now: datetime, config: Config) -> Site:
    with store.read() as ledger:
        results = {number: each for kind in _ANALYSES for number, each in ledger.analyses(kind, latest=True).items()}
        return Site(store, now, config, ledger.history(), results, ledger.analyses(Comparison))
