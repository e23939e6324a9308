"""The reference's tables and the runbook's entries, as the config, the commands and the rules declare them.

`python -m tests.support.reference` writes them into docs/reference.md and docs/runbook.md.
"""

import json
import re
import textwrap
from pathlib import Path

from evalcore.flows.cli import app
from typer.main import get_command

from evalcore.config.file import keys_of, section_of
from evalcore.config.schema import Config
from evalcore.config.sources import Source
from evalcore.reports.text.sentences import finding_kinds
from evalcore.rules.triggers.catalogue import TRIGGERS

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
RUNBOOK = PAGE.with_name("runbook.md")
WIDTH = 120


def commands():
    yield "| Command | Job |\n| --- | --- |"
    for name, command in _commands_of(get_command(app)):
        words = [_usage(option) for option in command.params if option.name not in ("config", "as_json")]
        yield f"| `{' '.join([name, *words])}` | {command.help.splitlines()[0]} |"


def _commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands_of(command, f"{name} ")
        else:
            yield prefix + name, command


def _usage(parameter):
    if parameter.param_type_name == "argument":
        text = (parameter.metavar or parameter.name).upper()
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        turns_off = parameter.secondary_opts and parameter.default is True
        text = (parameter.secondary_opts if turns_off else parameter.opts)[0] + value
    return text if parameter.required else f"[{text}]"


def keys(section=Config, name=""):
    fields = keys_of(section)
    yield f"\n### `[{name}]`\n" if name else "### Top level\n"
    if issubclass(section, Source):
        yield "It takes the keys of [any source](#any-source), and:\n"
        fields = {key: field for key, field in fields.items() if key not in keys_of(Source)}
    yield from _table(fields)
    if not name:
        yield "\n### Any source\n"
        yield from _table(keys_of(Source))
    for key, field in fields.items():
        inner = section_of(field.annotation)
        if inner:
            yield from keys(inner, f"{name}.{key}".lstrip("."))


def _table(fields):
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    for key, field in fields.items():
        if field.description:
            default = (
                "required" if field.is_required() else "" if field.default is None else f"`{json.dumps(field.default)}`"
            )
            yield f"| `{key}` | {default} | {field.description}{_choices(field.annotation)} |"


def _choices(annotation):
    literal = str(annotation).startswith("typing.Literal")
    return f" One of {', '.join(f'`{json.dumps(value)}`' for value in annotation.__args__)}." if literal else ""


def findings():
    yield "| Code | Action | Meaning |\n| --- | --- | --- |"
    for kind in finding_kinds():
        yield f"| `{kind.code}` | {kind.action} | {kind.meaning} |"


def trigger_keys():
    yield "| Key | Default | Other settings | When it speaks |\n| --- | --- | --- | --- |"
    for trigger in TRIGGERS:
        default, *others = (f'`"{setting}"`' for setting in trigger.settings)
        if others:
            key = f"[`{trigger.code}`](runbook.md#{trigger.code})"
            yield f"| {key} | {default} | {', '.join(others)} | {trigger.meaning} |"


def runbook(action):
    for trigger in TRIGGERS:
        if trigger.settings[0] == action:
            yield f"\n### {trigger.code}\n"
            yield textwrap.fill(f"{trigger.meaning} {trigger.advice}", WIDTH)
            if trigger.guide:
                yield "\n" + (trigger.guide.strip() if "\n" in trigger.guide else textwrap.fill(trigger.guide, WIDTH))
            if action == "pause":
                yield "\n" + textwrap.fill(f"**Resuming needs:** {trigger.resuming.needs}", WIDTH)


BLOCKS = {
    "commands": commands,
    "keys": keys,
    "findings": findings,
    "triggers": trigger_keys,
    "pauses": lambda: runbook("pause"),
    "reviews": lambda: runbook("review"),
}


def brought_up_to_date(text):
    """The page with each of its generated blocks written afresh."""
    for name in re.findall(r"<!-- (?!end)(\w+) -->", text):
        lines = BLOCKS[name]()
        block = f"<!-- {name} -->\n" + "\n".join(lines) + "\n<!-- end -->"
        text = re.sub(f"<!-- {name} -->.*?<!-- end -->", lambda _, block=block: block, text, flags=re.DOTALL)
    return text


if __name__ == "__main__":
    for page in (PAGE, RUNBOOK):
        page.write_text(brought_up_to_date(page.read_text()))
