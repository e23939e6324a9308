"""Names a source's owner in the errors about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalcore.config.sources import Source
from evalcore.errors import NeedsSetting, SourceError


@contextmanager
def naming_owner(source: Source) -> Iterator[None]:
    """Ends the message of each `SourceError` with whom to call, if the source has an `owner`."""
    try:
        yield
    except SourceError as error:
        sentence = f" Its owner is {source.owner}."
        if source.owner is None or str(error).endswith(sentence):
            raise
        if isinstance(error, NeedsSetting):
            raise NeedsSetting(error.message + sentence, error.key) from None
        raise type(error)(str(error) + sentence) from None
