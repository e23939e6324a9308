"""How a trigger is declared, and what it is given to judge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from evalcore.config.economics import Economics
from evalcore.config.schema import Config
from evalcore.rules.contact.prices import current_economics
from evalcore.rules.effect.first_window import effect_of
from evalcore.rules.models.approvals import current_version
from evalcore.rules.models.record import matured, stream_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.facts import Command, Fact, fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Fault, Incident, Reading, State
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.scorecards.pools import Pool, Standards, pools_of, standards, weeks_in_a_pool
from evalcore.rules.weeks import last_weeks

Setting = Literal["pause", "review", "off"]

_VERSIONS_NAMED = 4


@dataclass(frozen=True)
class Judgement:
    """A trigger's state now, and why."""

    state: State
    message: Fact
    readings: tuple[Reading, ...] = ()  # oldest first


@dataclass(frozen=True)
class Evidence:
    """How much of what resuming an incident needs is there."""

    met: bool
    found: Fact
    judge_from: date | None = None  # once resumed, the incident's rule ignores earlier batches


@dataclass(frozen=True, kw_only=True)
class Resuming:
    """The way back from one kind of incident."""

    fault: Fault
    needs: str
    evidence: Callable[[Incident, "Present"], Evidence]
    until_met: Callable[[Incident, "Present"], Command] | None = None  # the command that brings the evidence nearer
    not_overridable: str | None = None  # why no override can set it aside


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """One rule that can pause contact or ask for a review. `catalogue.TRIGGERS` lists them all.

    Its `[triggers]` key, its runbook entry, its advice and its incident's page all come from here.
    """

    code: str
    title: str
    meaning: str  # when it speaks, for the runbook and the reference
    advice: str  # what to do, in a sentence
    first_command: str = "status"  # the command to start with when it speaks
    guide: str = ""  # more for the runbook, in Markdown
    judge: Callable[["Present"], Judgement | None] | None = None  # none where a check or a person opens the incident
    settings: tuple[Setting, ...] = ("review",)  # the default first. With several, `[triggers]` has a key for it
    resuming: Resuming | None = None  # needed if it can pause
    measure: str | None = None  # what its readings estimate, for the chart on its incident's page
    covered_by: tuple[str, ...] = ()  # while an incident of one of these rules holds contact, it opens none
    hindsight: Callable[[Incident, "Present"], Fact | None] | None = None  # what has come to light about an incident
    remind_days: int | None = None  # if set, people are warned while it is pending, and again after this many days
    sentences: Mapping[str, str] = field(default_factory=dict)  # `str.format` templates for its facts, by code


@dataclass(frozen=True)
class Present:
    """The programme at one moment. What several triggers need of it is worked out once, when first asked for."""

    history: History
    now: datetime
    config: Config
    judged_version: str | None = None  # default: the current one
    _alerts: dict[str, Alert | None] = field(default_factory=dict, init=False)

    @cached_property
    def today(self) -> date:
        """The local day."""
        return self.config.schedule.day_of(self.now)

    @cached_property
    def version(self) -> str:
        """The model version under judgement."""
        return self.judged_version or current_version(self.history)

    @cached_property
    def stream(self) -> list[Check]:
        """The batches that the model in use answers for, oldest first."""
        return stream_of(self.history)

    @cached_property
    def trusted(self) -> list[Scorecard]:
        """Their scorecards, where the labels have matured and are not in doubt."""
        return [card for card in matured(self.history, self.stream) if not card.doubt]

    @cached_property
    def pools(self) -> list[Pool]:
        """Their matured batches in overlapping pools, oldest first."""
        return list(pools_of(matured(self.history, self.stream), self.pool_weeks, self.config.schedule))

    @property
    def pool_weeks(self) -> int:
        """How many weeks of batches a pool holds."""
        return weeks_in_a_pool(self.config.acceptance, self.config.schedule)

    def pool_of(self, cards: Sequence[Scorecard]) -> Pool:
        """The newest of these scorecards, as many as make a pool."""
        return Pool(last_weeks(cards, self.pool_weeks))

    def versions(self, first: date, last: date) -> Fact:
        """Names the versions behind the stream's batches from `first` to `last`."""
        checks = [check for check in self.stream if first <= check.batch_date <= last]
        names = list(dict.fromkeys(check.version for check in checks))
        if len(names) > _VERSIONS_NAMED:
            return fact("versions.range", count=len(names), first=names[0], last=names[-1])
        return fact("versions.several" if len(names) > 1 else "versions.one", names=tuple(names))

    @cached_property
    def standards(self) -> Standards:
        """The limits that come from the reference weeks."""
        return standards(self.history, self.version, self.config.acceptance)

    @cached_property
    def economics(self) -> Economics:
        """The cost, save rate and value of a contact as they are now."""
        return current_economics(self.history, self.config.economics)

    @cached_property
    def effect(self) -> Effect:
        """What the holdout says that contact achieves."""
        return effect_of(self.history, self.now, self.economics, logged=self.config.contact_log is not None)

    def alert(self, trigger: Trigger) -> Alert | None:
        """The trigger's state and its configured action. None if it is off, or has nothing to watch."""
        if trigger.code not in self._alerts:
            self._alerts[trigger.code] = self._judged(trigger)
        return self._alerts[trigger.code]

    def _judged(self, trigger: Trigger) -> Alert | None:
        setting = self.config.triggers.get(trigger.code, trigger.settings[0])
        if trigger.judge is None or setting == "off":
            return None
        judgement = trigger.judge(self)
        if judgement is None:
            return None
        return Alert(trigger.code, judgement.state, setting, judgement.message, judgement.readings)
