"""The kinds of value that config keys take. Each refusal says the remedy."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, Strict, StrictBool, StrictInt, StrictStr

BACKSLASHES = "a backslash between double quotes is an escape, so write a path with / or between 'single quotes'"
CREDENTIALS = re.compile(r"://[^/\s]*@|://[^/\s:]*:(?!\d+/).*@|\b(password|pwd)\s*=", re.IGNORECASE)
_FILESYSTEMS = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")  # those that pyarrow opens
_PUBLIC_OPTIONS = ("region", "scheme", "endpoint_override", "enable_tls", "credential_kind", "project_id", "user")


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('use an IANA zone name such as "Asia/Shanghai" or "UTC"') from None
    return name


def text_codec(name: str) -> str:
    """Returns `name` if Python knows it as a text encoding, and raises `ValueError` if not."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError('use a Python codec name such as "utf-8", "cp1252", "utf-16" or "gb18030"') from None
    return name


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As in a shell, `~name` stays as it is where there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give only the name of an environment variable, such as MY_URL, and set the URL in that")
    return name


def _location(path: str) -> str:
    if "://" in path:
        raise ValueError("give a path, not a URL. A database's URL belongs in the environment, and is read by `query`")
    if any(character < " " for character in path):
        raise ValueError(BACKSLASHES)
    if path.startswith("~") and str(expand_home(path)).startswith("~"):
        raise ValueError(
            "~ stands for a user's home, and this user has none here. Write the full path, or ./ before it"
        )
    return path


def _source_location(path: str) -> str:
    """A path, or the URL of a pyarrow filesystem. The URL is shown in messages, so it may hold no signature."""
    if "://" not in path:
        return _location(path)
    if path.partition("://")[0] not in _FILESYSTEMS:
        raise ValueError(
            "give a path, not a URL, unless it starts with s3://, gs://, abfs:// or hdfs://. "
            "A database's URL belongs in the environment, and is read by `query`"
        )
    if any(option not in _PUBLIC_OPTIONS for option, _ in parse_qsl(urlsplit(path).query, keep_blank_values=True)):
        raise ValueError(f"after ?, a URL takes only {', '.join(_PUBLIC_OPTIONS)}. Secrets belong in the environment")
    return path


Name = Annotated[str, Field(min_length=1)]
Zone = Annotated[str, AfterValidator(_zone)]
Variable = Annotated[str, AfterValidator(_variable)]
Location = Annotated[Name, AfterValidator(_location)]
SourceLocation = Annotated[Name, AfterValidator(_source_location)]
Encoding = Annotated[str, AfterValidator(text_codec)]
Number = Annotated[float, Strict()]
Share = Annotated[float, Strict(), Field(ge=0, le=1)]
Count = Annotated[int, Strict(), Field(ge=1)]
Days = Annotated[int, Strict(), Field(ge=0, le=36500)]
Values = Annotated[tuple[StrictStr | StrictInt | StrictBool, ...], Field(min_length=1)]  # that a column may hold
