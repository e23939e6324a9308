"""The one place where a fact or a next command becomes words, for the terminal, JSON, messages and pages alike."""

import shlex
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from string import Formatter
from typing import Any

from evalcore.reports.text.phrases import PHRASES
from evalcore.rules.findings import FindingKind
from evalcore.rules.records.facts import Command, Fact

_TO_FILL_IN = {"by": "--by NAME", "cause": '--cause "..."', "fix": '--fix "..."', "list": "--list FILE"}


def say(subject: Fact | Command | str) -> str:
    """The sentence of a fact, or the line to type for a command. Text stays as it is."""
    if isinstance(subject, Fact):
        return _FORMATTER.vformat(template_of(subject.code), (), subject.values).strip()
    if isinstance(subject, Command):
        options = [_TO_FILL_IN[option] for option in subject.asks]
        return " ".join(["churnwatch", subject.name, *map(shlex.quote, subject.arguments), *options])
    return subject


def counted(count: int, noun: str) -> str:
    """`1 batch` or `2 batches`."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"


def worded(value: Any) -> Any:
    """A record as dicts and lists, with its sentence in place of each fact and command in it."""
    if isinstance(value, Fact | Command):
        return say(value)
    if is_dataclass(value):
        return {field.name: worded(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: worded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [worded(item) for item in value]
    return value


def template_of(code: str) -> str:
    """The `str.format` template of the facts with this code.

    The declarations are looked in only when needed: they import NumPy, which an open gate does without.
    """
    if code in PHRASES:
        return PHRASES[code]
    if code in trigger_sentences():
        return trigger_sentences()[code]
    return finding_sentences()[code]


@cache
def trigger_sentences() -> dict[str, str]:
    """The templates that the triggers declare."""
    from evalcore.rules.triggers.catalogue import TRIGGERS

    return {code: template for trigger in TRIGGERS for code, template in trigger.sentences.items()}


@cache
def finding_sentences() -> dict[str, str]:
    """The templates of every kind of finding, and of every suspicion of the label feed."""
    from evalcore.rules.labels.trust import DETECTORS

    findings = {code: template for kind in finding_kinds() for code, template in kind.sentences.items()}
    return findings | {code: detector.template for code, detector in DETECTORS.items()}


def finding_kinds() -> list[FindingKind]:
    """Every kind of finding, in the order of the reference."""
    from evalcore.rules.checks.catalogue import CHECKS
    from evalcore.rules.checks.run import BATCH_STANDS
    from evalcore.rules.effect import first_window
    from evalcore.rules.labels import detector

    return [
        *(kind for check in CHECKS for kind in check.finds),
        BATCH_STANDS,
        *detector.FINDINGS,
        *first_window.FINDINGS,
    ]


class _Formatter(Formatter):
    """Beyond `str.format`: None is nothing, a fact is its sentence, and a tuple is its items in a row.

    `{weeks:count week}` gives "1 week" or "2 weeks".
    """

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if isinstance(value, tuple):
            return tuple(self.convert_field(item, conversion) for item in value)
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:
            return ""
        if isinstance(value, Fact):
            return say(value)
        if isinstance(value, tuple):
            separator = " " if value and isinstance(value[0], Fact) else ", "
            return separator.join(self.format_field(item, format_spec) for item in value)
        if format_spec.startswith("count "):
            return counted(value, format_spec.removeprefix("count "))
        return format(value, format_spec)


_FORMATTER = _Formatter()
