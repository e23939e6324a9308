"""The result of `compare`. Every difference is challenger minus champion."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, get_args

from evalcore.config.economics import Economics
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.scorecards import Basis, Group
from evalcore.stats.difference import Difference, McNemar
from evalcore.stats.estimate import Estimate

Metric = Literal["average_precision", "roc_auc", "brier", "precision", "gain"]
RivalVerdict = Literal["better", "worse", "cannot_tell", "withheld"]
ModelKind = Literal["champion", "trained", "shadow", "random", "column"]
LimitRule = Literal["precision", "recall", "calibration", "slices"]

# Precision and gain are of the lists that the contact policy makes. Gain is one batch's expectation.
METRICS: tuple[Metric, ...] = get_args(Metric)
LOWER_IS_BETTER: frozenset[Metric] = frozenset({"brier"})


@dataclass(frozen=True)
class LabelledBatch:
    """Names a frozen batch and one revision of its labels and weights."""

    batch_date: date
    revision: int
    data_digest: str
    outcomes_digest: str


@dataclass(frozen=True)
class LeadIn:
    """Names a frozen batch whose list is made only to fill the cooldown."""

    batch_date: date
    data_digest: str


@dataclass(frozen=True)
class Fold:
    """One test batch and its split manifest. The origin is that batch's cutoff."""

    test: date
    origin: datetime
    train: tuple[date, ...]  # oldest first
    purged: tuple[date, ...]  # earlier batches whose labels were not yet known at the origin
    test_batch: LabelledBatch
    train_batches: tuple[LabelledBatch, ...]
    rows: int  # test rows that carry weight
    churners: int
    basis: Basis
    lead_in: tuple[LeadIn, ...] = ()  # the batches since the last fold's, or before the first; oldest first


@dataclass(frozen=True)
class FoldScore:
    """One model on one test batch. With several seeds, `metrics` is their mean and the rest is the first seed's."""

    test: date
    metrics: dict[Metric, Estimate]  # empty after a failure
    threshold: float | None = None  # None: it would contact nobody, or it is a baseline
    train_rows: int = 0  # those that fitted the model; 0 for one that is not trained
    calibration_rows: int = 0  # those of other customers, which fitted the calibrator and the threshold
    predictions_digest: str | None = None
    failure: Fact | None = None
    list_size: int | None = None  # holdouts included


@dataclass(frozen=True)
class OverFolds:
    """A metric's mean over the folds, and how much it moves between them."""

    mean: Estimate
    spread: float | None  # the standard deviation; None with fewer than two folds
    folds: int  # those in which the metric is defined


@dataclass(frozen=True)
class Limit:
    """An acceptance limit against the lists that a model would have made in the test weeks."""

    rule: LimitRule
    verdict: Verdict
    text: Fact
    estimate: Estimate | None = None
    limit: float | None = None


@dataclass(frozen=True)
class ModelResult:
    """One model's own figures over the folds."""

    name: str
    kind: ModelKind
    description: Fact
    folds: tuple[FoldScore, ...]  # one for each of the comparison's folds, in their order
    metrics: dict[Metric, OverFolds]  # empty if it failed in every fold
    slices: tuple[Group, ...]  # predicted against observed over all test weeks; empty for a baseline
    acceptance: tuple[Limit, ...]  # empty for a baseline

    @property
    def list_size(self) -> float | None:
        """The mean length of its lists. None if it has no result, or if every list was taken to fill the cap."""
        sizes = [fold.list_size for fold in self.folds if fold.list_size is not None]
        return sum(sizes) / len(sizes) if sizes else None


@dataclass(frozen=True)
class Leak:
    """A group of customers whom one column marks, and whose churn no forecast could be so sure of."""

    column: str  # a feature, or a shadow score
    group: Fact  # which of its values mark them
    churn: Estimate  # in the group
    elsewhere: Estimate  # among all other customers
    share_of_churners: float  # who are in the group
    at_first: Estimate | None = None  # if `churn` is of a later window: the group's churn in the batch that marked it


@dataclass(frozen=True)
class SeedResult:
    """A trained challenger against the champion, with one training seed."""

    seed: int
    verdict: RivalVerdict
    delta: dict[Metric, Difference]


@dataclass(frozen=True)
class Rival(ModelResult):
    """A challenger or a baseline against the champion, on the folds that both completed."""

    verdict: RivalVerdict
    summary: Fact  # the verdict and its evidence
    delta: dict[Metric, Difference]  # always every metric; the mean over the seeds
    seeds: tuple[SeedResult, ...] = ()  # empty for a model that is not trained
    row_narrowing: float | None = None  # 0.28: resampling rows makes the primary metric's interval 28% narrower
    mcnemar: McNemar | None = None  # listed at the cap or not, in the latest test week that both scored
    failure: Fact | None = None  # why some or all of its folds are missing
    leaks: tuple[Leak, ...] = ()  # why its verdict is withheld


@dataclass(frozen=True)
class Promotion:
    """What it takes to put a challenger to use."""

    name: str  # of its version and its file
    threshold: float | None  # None: no list of its scores is shown to pay
    version_column: str | None  # None: the batches name no version


@dataclass(frozen=True)
class Step:
    """Something for a person to do, with the command that does it if there is one."""

    text: Fact
    command: Command | None = None


@dataclass(frozen=True)
class Comparison:
    """A walk-forward comparison: its settings, its folds and every model's result."""

    at: datetime
    version: str | None  # the champion's; None if no batch has matured
    summary: Fact  # the whole result
    primary_metric: Metric
    cap: int
    horizon_days: int
    economics: Economics
    train_weeks: int | None  # the rolling window; None for an expanding one
    seeds: tuple[int, ...]
    resamples: int
    policy_digest: str
    inputs_digest: str  # of the split manifest and every setting that shapes the figures
    libraries: dict[str, str]  # versions by package
    folds: tuple[Fold, ...] = ()  # oldest first
    customers: int = 0  # distinct, over the test weeks
    champion: ModelResult | None = None
    challengers: dict[str, Rival] = field(default_factory=dict)
    baselines: dict[str, Rival] = field(default_factory=dict)
    winner: str | None = None  # the best challenger among those that are better
    development: bool = False  # an earlier comparison has seen some of these test weeks
    seen_before: tuple[date, ...] = ()  # which
    notes: tuple[Fact, ...] = ()  # what was left out, and what limits the result
    failure: Fact | None = None  # why nothing could be compared; there is then no fold and no champion
    cooldown_days: int | None = None  # None: precision and gain are of the best `cap` scores, with no other policy
    holdout_share: float = 0
    models_digest: str | None = None  # of the settings that decide what the challengers are and learn from
    promotion: Promotion | None = None  # the winner's

    @property
    def answered(self) -> bool:
        """Some challenger completed a fold."""
        return any(rival.metrics for rival in self.challengers.values())
