"""Opens and decodes a user's file, and turns each failure into an error that names the remedy."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from evalcore.errors import NeedsSetting, NotDelivered, SourceError
from evalcore.sources import limits


@contextmanager
def opened(path: Path, key: str, *, by_column: bool = False) -> Iterator[BufferedReader]:
    """The file that the config's `key` names, open for reading. Raises `NotDelivered` if it is not there."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError(f"{path} is not a file. Correct {key}.")
        limits.check(path.name, size=status.st_size, by_column=by_column)
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise NotDelivered(f"{path} is not there. Deliver it, or correct {key}.") from None
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror or 'it is damaged'}. Deliver it again.") from None


def decoded(data: bytes, encoding: str, *, name: str, section: str) -> str:
    """The text of the file called `name`. An error points to the `encoding` key of the config table `section`."""
    with decoding(encoding, name=name, section=section):
        return data.decode(encoding)


@contextmanager
def decoding(encoding: str, *, name: str, section: str) -> Iterator[None]:
    """Gives a failure to decode inside the block the error of `decoded`."""
    try:
        yield
    except UnicodeError:
        key = f"{section}.encoding"
        raise NeedsSetting(
            f"{name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or set {key} to "
            'what it is, such as "cp1252", "gb18030" or "utf-16".',
            key,
        ) from None
