"""Makes, revokes and recognises the tokens that open a programme's console."""

import hashlib
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from evalcore.errors import NoStore, UsageError
from evalcore.jobs.arguments import require_words
from evalcore.jobs.programme import Programme
from evalcore.store.tokens import Role, Token, Tokens

log = logging.getLogger(__name__)

LONGEST_DAYS = 3650
_LONGEST_NAME = 64
_PREFIX = "cw_"  # so that a person or a secret scanner can tell what it is
_RANDOM_BYTES = 32


def create_token(
    programme: Programme, now: datetime, name: str, *, role: Role, days: float | None = None
) -> tuple[Token, str]:
    """A new token and its secret, which cannot be had again. With `days` it expires after that many."""
    name = name.strip()
    require_words(name=name)
    if len(name) > _LONGEST_NAME or not name.isprintable() or name.lower() == "churnwatch":
        raise UsageError(
            f"Name the token after its person or program, in at most {_LONGEST_NAME} printable characters."
        )
    if days is not None and not 0 < days <= LONGEST_DAYS:
        raise UsageError(f"--days {days:g}: give more than 0 and at most {LONGEST_DAYS}, or leave it out.")
    token = Token(name, role, created_at=now, expires_at=None if days is None else now + timedelta(days=days))
    secret = _PREFIX + secrets.token_urlsafe(_RANDOM_BYTES)
    with _changing(programme) as tokens:
        if any(other.name == name and other.state(now) == "valid" for other in tokens.all()):
            raise UsageError(f"There is already a token named {name!r}. Choose another name, or revoke that one first.")
        tokens.add(token, digest_of(secret))
    return token, secret


def revoke_token(programme: Programme, now: datetime, name: str) -> Token:
    """Ends the token of this name, and with it every browser session that it began."""
    with _changing(programme) as tokens:
        tokens.revoke(name, now)
        named = [token for token in tokens.all() if token.name == name]
    if not named:  # the name is not quoted, since somebody may have given the secret instead
        raise UsageError("No token has that name. `churnwatch token list` gives the names.")
    return named[-1]


def revoke_restored_tokens(programme: Programme, now: datetime) -> None:
    """Ends every token that a backup has brought back, since it cannot tell which were revoked after it was taken.

    While the restore's incident is open that has been done, and the tokens made since then stay.
    """
    if any(incident.fault == "restore" for incident in programme.history().open_incidents):
        return
    with _changing(programme) as tokens:
        names = [token.name for token in tokens.all() if token.state(now) == "valid"]
        for name in names:
            tokens.revoke(name, now)
    if names:
        log.warning(
            "The backup cannot tell which tokens were revoked after it, so these are all revoked now: %s. "
            "Make new ones with `churnwatch token create`.",
            ", ".join(names),
        )


def list_tokens(programme: Programme) -> list[Token]:
    """Every token that was ever made, oldest first."""
    with programme.store.reading() as connection:
        return Tokens(connection).all()


def valid_token(programme: Programme, now: datetime, digest: str) -> Token | None:
    """This programme's token with that digest, unless there is none or it is revoked or expired."""
    with programme.store.reading() as connection:
        token = Tokens(connection).with_digest(digest)
    return token if token and token.state(now) == "valid" else None


def digest_of(secret: str) -> str:
    """What is stored of a secret. It has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@contextmanager
def _changing(programme: Programme) -> Iterator[Tokens]:
    store = programme.store
    refusal = store.read_only_because or store.what_if_because
    if refusal:
        raise NoStore(refusal)
    with store.writing() as connection:
        yield Tokens(connection)
