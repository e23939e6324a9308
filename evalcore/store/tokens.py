"""The console's tokens. Only their digests are stored, so neither the ledger nor a backup lets anybody in."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from evalcore.store import schema

Role = Literal["viewer", "sender", "operator"]

_BY_DIGEST = sa.select(schema.tokens).where(schema.tokens.c.digest == sa.bindparam("digest"))


@dataclass(frozen=True)
class Token:
    """What is known of a token, which is everything but its secret."""

    name: str
    role: Role
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None

    def state(self, now: datetime) -> Literal["valid", "expired", "revoked"]:
        """Only a valid token lets its holder in."""
        if self.revoked_at:
            return "revoked"
        if self.expires_at and now >= self.expires_at:
            return "expired"
        return "valid"


class Tokens:
    """The tokens as one transaction sees them."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def all(self) -> list[Token]:
        """Every token that was ever made, oldest first."""
        rows = self._connection.execute(sa.select(schema.tokens).order_by(schema.tokens.c.id))
        return [_token(row) for row in rows.mappings()]

    def with_digest(self, digest: str) -> Token | None:
        """The token whose secret has this digest, valid or not."""
        row = self._connection.execute(_BY_DIGEST, {"digest": digest}).mappings().first()
        return _token(row) if row else None

    def add(self, token: Token, digest: str) -> None:
        """Stores a new token. The caller holds the ledger's lock."""
        last_id = self._connection.scalar(sa.select(sa.func.max(schema.tokens.c.id))) or 0
        row = {
            "id": last_id + 1,
            "name": token.name,
            "role": token.role,
            "digest": digest,
            "created_at": _text(token.created_at),
            "expires_at": token.expires_at and _text(token.expires_at),
        }
        self._connection.execute(schema.tokens.insert(), row)

    def revoke(self, name: str, now: datetime) -> None:
        """Ends every token of this name."""
        table = schema.tokens
        standing = (table.c.name == name) & table.c.revoked_at.is_(None)
        self._connection.execute(table.update().where(standing).values(revoked_at=_text(now)))


def _text(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat()


def _token(row: sa.RowMapping) -> Token:
    times = {
        name: datetime.fromisoformat(row[name]) for name in ("created_at", "expires_at", "revoked_at") if row[name]
    }
    return Token(name=row["name"], role=row["role"], **times)
