"""What the pages of the analyses have in common."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from evalcore.reports.charts.chart import Chart
from evalcore.reports.text.verdicts import Headline
from evalcore.rules.records.analyses import Replay, ThresholdAdvice
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.scorecards import Basis

R = TypeVar("R", ThresholdAdvice, Effect, Replay)


@dataclass(frozen=True)
class AnalysisView(Generic[R]):
    """What an analysis's page shows."""

    result: R
    headline: Headline
    charts: tuple[Chart, ...]
    bases: tuple[Basis, ...] = ()  # of the stored scorecards that it rests on
