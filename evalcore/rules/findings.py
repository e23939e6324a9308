"""How a kind of finding is declared. Its sentence and its row in the reference come from the declaration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from evalcore.rules.records.checks import Action, Finding
from evalcore.rules.records.facts import Fact, Value

BatchChart = Literal["rows", "blanks", "continuity"]

_USUAL_RULES: dict[Action, str | None] = {"pause": "broken_batch", "review": "batch_review", "note": None}


@dataclass(frozen=True, kw_only=True)
class FindingKind:
    """One thing that can be found. `says` and `variants` are `str.format` templates for the finding's values."""

    code: str
    action: Action  # the usual one
    meaning: str  # its row in the reference
    says: str
    variants: Mapping[str, str] = field(default_factory=dict)  # other sentences, by a name of their own
    rule: str | None = None  # the trigger that speaks for it. Default: broken_batch or batch_review, by the action
    overridable: bool = True  # whether an override may release a list that has it
    chart: BatchChart | None = None  # the trend that its incident's page shows

    @property
    def sentences(self) -> dict[str, str]:
        """Its templates, by the code of their fact."""
        return {self.code: self.says} | {f"{self.code}.{name}": says for name, says in self.variants.items()}

    def found(
        self, variant: str | None = None, /, *, column: str | None = None, action: Action | None = None, **values: Value
    ) -> Finding:
        """A finding of this kind. `column` fills `{column}` too."""
        action = action or self.action
        if column is not None:
            values["column"] = column
        message = Fact(f"{self.code}.{variant}" if variant else self.code, values)
        return Finding(self.code, action, message, column, self.rule or _USUAL_RULES[action], self.overridable)


FILE_LAYOUT = FindingKind(
    code="file_layout", action="note", meaning="What was passed over in a file, such as a title", says="{note}"
)


def passed_over(notes: Iterable[Fact]) -> list[Finding]:
    """A note for each thing that a reader left out of a file."""
    return [FILE_LAYOUT.found(note=note) for note in notes]
