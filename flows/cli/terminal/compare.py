"""A comparison for people: the verdict first, then the figures behind it, in 80 columns."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from evalcore.jobs.analyses.compare import Compared
from evalcore.jobs.analyses.export_model import Exported
from evalcore.reports.pages.comparison import about_lists
from evalcore.reports.text.sentences import counted, say
from evalcore.reports.text.words import ABSENT, number, printable, signed
from evalcore.rules.comparison.verdict import METRIC_NAMES
from evalcore.rules.records.comparisons import Comparison, Metric, ModelResult, Rival, Step
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.journal import Band
from evalcore.stats.difference import Difference

from .screen import bare_table

_HEADINGS: dict[Metric, str] = {
    "average_precision": "Avg. prec.",
    "roc_auc": "ROC-AUC",
    "brier": "Brier",
    "precision": "Precision",
    "gain": "Gain",
}


def print_comparison(
    compared: Compared,
    *,
    band: Band | None,
    exported: Exported | None,
    champion_since: Fact | None,
    steps: Sequence[Step],
) -> None:
    """Prints a comparison that has a champion, with whatever was done about it and what is left to do."""
    result = compared.result
    console = Console(markup=False, highlight=False, emoji=False)
    assert result.champion is not None
    console.print(printable(result.summary), style="bold")
    if champion_since:
        console.print(f"\n{printable(champion_since)}", style="bold")
    console.print(
        f"\nMeans over {counted(len(result.folds), 'test batch')} ({result.folds[0].test} to {result.folds[-1].test}) "
        f"of {result.customers:,} customers, with ± their spread. {about_lists(result)} Gain is one batch's, under "
        "the configured economics. Lower Brier is better.\n"
    )
    console.print(_means([result.champion, *result.challengers.values(), *result.baselines.values()]))
    for rival in result.challengers.values():
        console.print(
            f"\n{rival.name} ({say(rival.description)}): {rival.verdict.replace('_', ' ').upper()}", style="bold"
        )
        if rival.metrics:
            console.print(Padding.indent(_differences(rival, result), 2))
        for line in _details(rival, result):
            console.print(textwrap.indent(textwrap.fill(printable(line), max(20, console.width - 2)), "  "))
    for note in result.notes:
        console.print(f"\nNote: {printable(note)}")
    if band:
        console.print(
            f"\nPinned the ROC-AUC band of {printable(band.version)}: mean {band.mean:.3f}, spread {band.spread:.3f}."
        )
    if exported:
        console.print(f"\nWrote {printable(exported.manifest.challenger)} to {exported.path}.", soft_wrap=True)
    if steps:
        console.print("\nNext", style="bold")
    for place, step in enumerate(steps, 1):
        width = max(20, console.width)
        console.print(
            textwrap.fill(printable(step.text), width, initial_indent=f"  {place}. ", subsequent_indent="     ")
        )
        if step.command:
            console.print(f"     {say(step.command)}", soft_wrap=True)
    console.print(f"\nReport: {compared.report}", soft_wrap=True)


def _means(models: list[ModelResult]) -> Table:
    table = bare_table(["Model", *_HEADINGS.values(), "List"])
    for model in models:
        if not model.metrics:
            continue
        name = printable(model.name)
        if model.kind == "champion":
            name += " (champion)"
        means, spreads = [], []
        for metric in _HEADINGS:
            figure = model.metrics[metric]
            means.append(_number(figure.mean.value, metric))
            spreads.append("" if figure.spread is None else f"±{_number(figure.spread, metric)}")
        table.add_row(name, *means, number(model.list_size, "whole"))
        if any(spreads):
            table.add_row("", *spreads, style="dim")
    return table


def _differences(rival: Rival, result: Comparison) -> Table:
    table = bare_table(["Challenger minus champion", "Difference", "95% interval", "Above 0"])
    for metric, delta in rival.delta.items():
        share = number(delta.share_positive, "percent")
        decides = " (decides)" if metric == result.primary_metric else ""
        table.add_row(say(METRIC_NAMES[metric]) + decides, *_difference(delta), share)
    return table


def _details(rival: Rival, result: Comparison) -> list[str]:
    lines = [say(rival.summary)] if rival.leaks else []
    if rival.failure:
        lines.append(say(rival.failure))
    if len(rival.seeds) > 1 and rival.metrics:
        for seed in rival.seeds:
            value, interval = _difference(seed.delta[result.primary_metric])
            lines.append(f"Seed {seed.seed}: {value} ({interval}), {seed.verdict.replace('_', ' ')}.")
    test = rival.mcnemar
    if test:
        p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
        lines.append(
            f"McNemar, on the last batch's best scores: only it is right on {test.only_challenger:,} customers and "
            f"only the champion on {test.only_champion:,}, {p_value}."
        )
    narrowing = rival.row_narrowing
    if narrowing is not None and narrowing >= 0.005:
        lines.append(f"Resampling rows, not customers, would have made the interval {narrowing:.0%} too narrow.")
    if rival.acceptance:
        lines.append("Acceptance: " + ", ".join(f"{limit.rule} {limit.verdict}" for limit in rival.acceptance) + ".")
    return lines + [say(limit.text) for limit in rival.acceptance if limit.verdict == "breach"]


def _difference(delta: Difference) -> tuple[str, str]:
    if delta.value is None:
        return ABSENT, delta.reason or ABSENT
    if delta.low is None or delta.high is None:
        return signed(delta.value)[0], delta.reason or ABSENT
    value, low, high = signed(delta.value, delta.low, delta.high)
    return value, f"{low} to {high}"


def _number(value: float | None, metric: Metric) -> str:
    return number(value, "whole" if metric == "gain" else "finest")
