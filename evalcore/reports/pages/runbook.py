"""The runbook page: what each trigger's declaration says to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalcore.rules.incidents.advice import first_command
from evalcore.rules.records.facts import Command
from evalcore.rules.triggers.declaration import Trigger

_ACTIONS = {"pause": "Pauses contact", "review": "Needs a look", "off": "Switched off"}


@dataclass(frozen=True)
class RunbookEntry:
    """One trigger, in words."""

    code: str
    title: str
    action: str  # what it does under this programme's config
    meaning: str
    advice: str
    command: Command  # to start with
    guide: str  # Markdown
    needs: str | None  # to be resumed; None if it cannot pause
    not_overridable: str | None


def runbook_view(triggers: Sequence[Trigger], settings: Mapping[str, str]) -> tuple[RunbookEntry, ...]:
    """An entry for each trigger. `settings` is the config's `[triggers]` section."""
    return tuple(
        RunbookEntry(
            code=trigger.code,
            title=trigger.title,
            action=_ACTIONS[settings.get(trigger.code, trigger.settings[0])],
            meaning=trigger.meaning,
            advice=trigger.advice,
            command=first_command(trigger.code),
            guide=trigger.guide,
            needs=trigger.resuming.needs if trigger.resuming else None,
            not_overridable=trigger.resuming.not_overridable if trigger.resuming else None,
        )
        for trigger in triggers
    )


def guide_html(markdown: str) -> str:
    """A declaration's Markdown as HTML. The manual is not among the pages, so a link becomes the name of its file."""
    from markdown_it import MarkdownIt  # most runs do not render the runbook

    parser = MarkdownIt("commonmark", {"html": False})
    blocks = parser.parse(markdown)
    for block in blocks:
        manual_page = ""
        for token in block.children or ():
            if token.type == "link_open":
                manual_page = str(token.attrs["href"]).partition("#")[0]
                token.type, token.content = "text", ""
            elif token.type == "link_close":
                token.type, token.content = "text", f" ({manual_page} in the manual)" if manual_page else ""
    return str(parser.renderer.render(blocks, parser.options, {}))
