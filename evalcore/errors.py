"""The failures that a user can act on. Each message names the cause and the remedy, and holds no secret or id."""

from collections.abc import Sequence


class ChurnwatchError(Exception):
    """The work could not be finished."""

    exit_code = 1


class UsageError(ChurnwatchError):
    """A wrong argument or config value."""

    exit_code = 2


class SourceError(ChurnwatchError):
    """A file or query could not be read."""


class NeedsSetting(SourceError):
    """A file can be read only once a config key says how. `key` is that key in full, such as `batches.sheet`."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message, key)
        self.message, self.key = message, key

    def __str__(self) -> str:
        return self.message


class NotDelivered(SourceError):
    """The file is not there, or the query has no rows yet."""


class StoreError(ChurnwatchError):
    """The ledger or a frozen file could not be read or written."""


class NoStore(StoreError):
    """This programme's store is not where the config points: there is none, or it is another programme's."""


class Refused(ChurnwatchError):
    """A person's decision lacks the evidence that it needs."""


class ContactClosed(ChurnwatchError):
    """Nobody may be contacted now; `reasons` says why."""

    exit_code = 3

    def __init__(self, reasons: Sequence[str]) -> None:
        super().__init__(tuple(reasons))
        self.reasons = tuple(reasons)

    def __str__(self) -> str:
        return "Contact is closed. " + " ".join(self.reasons)


def quotable(error: BaseException, *, after_type: str = "") -> str:
    """What may be shown of an error: our own message, or else its type followed by `after_type`.

    Another library's message may hold a secret or a customer's data.
    """
    if isinstance(error, ChurnwatchError):
        return str(error)
    return type(error).__name__ + after_type
