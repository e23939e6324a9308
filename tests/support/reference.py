"""The reference's tables, as the config and the command line define them.

`python -m tests.support.reference` writes them into docs/reference.md.
"""

import json
import re
from pathlib import Path

from evalcore.flows.cli import app
from typer.main import get_command

from evalcore.config.file import section_of
from evalcore.config.schema import Config

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"


def commands():
    yield "| Command | Job |\n| --- | --- |"
    for name, command in get_command(app).commands.items():
        words = [_usage(each) for each in command.params if each.name not in ("config", "as_json")]
        yield f"| `{' '.join([name, *words])}` | {command.help.splitlines()[0]} |"


def _usage(parameter):
    if parameter.param_type_name == "argument":
        text = (parameter.metavar or parameter.name).upper()
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        text = parameter.opts[0] + value
    return text if parameter.required else f"[{text}]"


def keys(section=Config, name=""):
    fields = section.model_fields
    yield f"\n### `[{name}]`\n" if name else "### Top level\n"
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    for key, field in fields.items():
        if field.description:
            default = (
                "required" if field.is_required() else "" if field.default is None else f"`{json.dumps(field.default)}`"
            )
            yield f"| `{key}` | {default} | {field.description}{_choices(field.annotation)} |"
    for key, field in fields.items():
        if inner := section_of(field.annotation):
            yield from keys(inner, f"{name}.{key}".lstrip("."))


def _choices(annotation):
    literal = str(annotation).startswith("typing.Literal")
    return f" One of {', '.join(f'`{json.dumps(each)}`' for each in annotation.__args__)}." if literal else ""


def brought_up_to_date(text):
    for name, lines in {"commands": commands(), "keys": keys()}.items():
        block = f"<!-- {name} -->\n" + "\n".join(lines) + "\n<!-- end -->"
        text, count = re.subn(f"<!-- {name} -->.*?<!-- end -->", lambda _, block=block: block, text, flags=re.DOTALL)
        assert count == 1
    return text


if __name__ == "__main__":
    PAGE.write_text(brought_up_to_date(PAGE.read_text()))
