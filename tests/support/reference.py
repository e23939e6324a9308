"""The manual's tables, as the config, the commands, the rules and the limits declare them.

`python -m tests.support.reference` writes them into the pages under docs/.
"""

import json
import re
from pathlib import Path

from evalcore.flows.cli import app
from typer.main import get_command

from evalcore.config.file import keys_of, section_of
from evalcore.config.schema import Config
from evalcore.config.sources import Source
from evalcore.reports.text.sentences import finding_kinds
from evalcore.rules.triggers.catalogue import TRIGGERS
from evalcore.sources import limits

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS / name for name in ("reference.md", "on-call.md", "data.md")]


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


def keys():
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    yield from _rows_of(Config, "")
    sources = ", ".join(f"`[{name}]`" for name in _sources_of(Config, ""))
    yield f"\nEach source ({sources}) also takes these keys:\n"
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    yield from _rows_of(Source, "")


def _rows_of(section, prefix):
    """A row for each key, by its dotted name. The keys that all sources share are left to their own table."""
    shared = keys_of(Source) if section is not Source and issubclass(section, Source) else {}
    for key, field in keys_of(section).items():
        if key in shared:
            continue
        if field.description:
            yield f"| `{prefix}{key}` | {_default(field)} | {field.description}{_choices(field.annotation)} |"
        inner = section_of(field.annotation)
        if inner and prefix != "economics.":  # there the row above already says "a number, or a batch column"
            yield from _rows_of(inner, f"{prefix}{key}.")


def _sources_of(section, prefix):
    for key, field in keys_of(section).items():
        inner = section_of(field.annotation)
        if inner and issubclass(inner, Source):
            yield prefix + key
        elif inner:
            yield from _sources_of(inner, f"{prefix}{key}.")


def _default(field):
    if field.is_required():
        return "required"
    return "" if field.default is None else f"`{json.dumps(field.default)}`"


def _choices(annotation):
    literal = str(annotation).startswith("typing.Literal")
    return f" One of {', '.join(f'`{json.dumps(value)}`' for value in annotation.__args__)}." if literal else ""


def findings():
    yield "| Code | Action | Meaning |\n| --- | --- | --- |"
    for kind in finding_kinds():
        yield f"| `{kind.code}` | {kind.action} | {kind.meaning} |"


def triggers():
    yield "| Code | Title | Action |\n| --- | --- | --- |"
    for trigger in sorted(TRIGGERS, key=lambda trigger: trigger.settings[0] != "pause"):
        yield f"| `{trigger.code}` | {trigger.title} | {', '.join(trigger.settings)} |"


def source_limits():
    yield "| What | Limit |\n| --- | --- |"
    yield f"| Rows | {limits.ROWS:,} |"
    yield f"| Columns | {limits.COLUMNS:,} |"
    yield f"| Rows × columns read | {limits.CELLS:,}; in a Parquet batch {limits.CELLS * limits.BY_COLUMN:,} |"
    gibibytes = limits.BYTES // 2**30
    yield f"| A file or a column, even decompressed | {gibibytes} GiB |"
    yield f"| A Parquet batch | {gibibytes * limits.BY_COLUMN} GiB |"
    yield f"| A line of text | {limits.LINE_BYTES // 2**20} MiB |"
    yield f"| A workbook | {limits.WORKBOOK_BYTES // 2**30} GiB decompressed |"
    yield f"| A sheet | {limits.SHEET_CELLS:,} cells |"


BLOCKS = {"commands": commands, "keys": keys, "findings": findings, "triggers": triggers, "limits": source_limits}


def brought_up_to_date(text):
    """The page with each of its generated blocks written afresh."""
    for name in re.findall(r"<!-- (?!end)(\w+) -->", text):
        lines = BLOCKS[name]()
        block = f"<!-- {name} -->\n" + "\n".join(lines) + "\n<!-- end -->"
        text = re.sub(f"<!-- {name} -->.*?<!-- end -->", lambda _, block=block: block, text, flags=re.DOTALL)
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(brought_up_to_date(page.read_text()))
