"""Which of the ledgers at one place is a config's own, and on what terms. One that records no owner is adopted."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import NoStore, StoreError
from evalcore.rules.records.journal import PolicyChange
from evalcore.store import engines, identity, schema
from evalcore.store.identity import Owner, Standing
from evalcore.store.migrations import FORMAT_WITHOUT_OWNER
from evalcore.store.transactions import Store, explained, format_of, migrate, require_readable

# The ledgers that this role may read, and whether each is in the connection's default schema, which comes first.
_LEDGER_SCHEMAS = sa.text(
    "SELECT nspname, pg_table_is_visible(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE relname = 'churnwatch_format' AND (pg_table_is_visible(c.oid) OR nspname ~ '^churnwatch_[a-z0-9_]+$')"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 2 DESC, 1"
)


@dataclass(frozen=True)
class Candidate:
    """A ledger at the place that a config points at. It may be another programme's."""

    store: Store
    format: str
    owners: list[Owner]  # oldest first; empty for the format that records none

    def has_had(self, name: str) -> bool:
        """Whether its programme has ever had this name."""
        return any(owner.name == name for owner in self.owners)


def own_store(config: Config, default: Store) -> Store:
    """This config's store at the place of `default`. Raises `NoStore` if it has none there."""
    candidates = candidates_at(default)
    store = find_store(config, candidates)
    if store is None:
        raise NoStore(_why_none(config, candidates))
    return store


def in_schema(default: Store, name: str) -> Store:
    """The store in another schema of the same PostgreSQL database."""
    return replace(default, engine=engines.in_schema(default.engine, name), schema=name)


def has_ledger(connection: sa.Connection) -> bool:
    """Whether the connection's default schema holds a ledger."""
    return sa.inspect(connection).has_table("churnwatch_format")


def candidates_at(default: Store) -> list[Candidate]:
    """Every ledger at that place. A SQLite file has at most one. It creates nothing."""
    if default.on_sqlite:
        with explained(f"read the ledger in {default.folder}"):
            if not Path(default.ledger_place).exists():
                return []  # connecting would create it
        with default.reading() as connection:
            return [_candidate(default, connection)] if has_ledger(connection) else []
    candidates = []
    with default.reading() as connection:
        for name, is_default in connection.execute(_LEDGER_SCHEMAS).all():
            if is_default:
                candidates.append(_candidate(default, connection))
            else:
                engines.enter_schema(connection, name)
                candidates.append(_candidate(in_schema(default, name), connection))
    return candidates


def _candidate(store: Store, connection: sa.Connection) -> Candidate:
    """It reads the owners of a newer format too, since that store may be another programme's."""
    number = format_of(connection)
    return Candidate(store, number, [] if number == FORMAT_WITHOUT_OWNER else identity.read_owners(connection))


def find_store(config: Config, candidates: list[Candidate]) -> Store | None:
    """The store that this config may use, migrated if need be."""
    # A store that has had this name is the only candidate. Otherwise the programme may just have been named.
    by_name = [candidate for candidate in candidates if candidate.has_had(config.programme_name)]
    for candidate in by_name or candidates:
        store = candidate.store
        if not candidate.owners:
            _adopt(config, store)
            with store.reading() as connection:
                candidate = _candidate(store, connection)
        if not candidate.owners:
            continue
        owner = candidate.owners[-1]
        asker = identity.owner_for(config, owner.store_id, owner.subfolder)
        standing = _standing(config, asker, candidate)
        if standing is Standing.STRANGER:
            continue
        require_readable(candidate.format)
        if candidate.format != schema.REVISION:
            with store.writing() as connection:
                migrate(connection)
        return _opened(config, store, standing, owner=owner, asker=asker)
    return None


def _standing(config: Config, asker: Owner, candidate: Candidate) -> Standing:
    def read_policies() -> list[identity.Policy]:
        require_readable(candidate.format)
        with candidate.store.read() as ledger:
            return [change.policy for change in ledger.journal().entries(PolicyChange)]

    in_state_dir = _in_state_dir(candidate.store, candidate.owners[-1])
    return identity.standing_of(config, asker, candidate.owners, in_state_dir=in_state_dir, read_policies=read_policies)


def _opened(config: Config, store: Store, standing: Standing, *, owner: Owner, asker: Owner) -> Store:
    if standing is Standing.SENDER:
        reason = (
            f"{config.file} is a copy of the config of programme {owner.name!r}, and may only read its store. Use "
            f"{owner.config_file} on {owner.host}, or give both the same `name`. If the config has moved for good, "
            "run `churnwatch claim`."
        )
        return replace(store, owner=owner, read_only_because=reason)
    if standing is Standing.WHAT_IF:
        reason = (
            f"{config.file} is a what-if copy of {owner.config_file}. It may run analyses such as `replay`, but it "
            "gets no list and decides nothing. If it is that config, renamed, run "
            f"`churnwatch claim --from {shlex.quote(owner.name)}`. For a new programme, set a `name`."
        )
        return replace(store, owner=owner, what_if_because=reason)
    if standing is Standing.WORKER:
        return replace(store, owner=owner)
    newly_named = asker.named and not owner.named
    moved_or_edited = not owner.named and replace(asker, host=owner.host) != owner
    store = replace(store, owner=asker, owner_changed=moved_or_edited)
    if newly_named:
        # Recorded at once, so that copies can use the name. A role that cannot write leaves it to the next run.
        with suppress(StoreError), store.write():
            pass
    return store


def _in_state_dir(store: Store, owner: Owner) -> bool:
    """Whether the store's ledger, or the marker of its files, is in the state_dir of the config that asks."""
    if store.ledger_in_state_dir:
        return True
    marker = schema.marker_file(owner.store_id)
    with suppress(PermissionError):  # a sender need not be able to read the files
        return any((store.folder / part / marker).is_file() for part in ("", owner.subfolder))
    return False


def _adopt(config: Config, store: Store) -> None:
    """Migrates a store that records no owner, if it is this config's and no other run has been quicker."""
    from evalcore.store.migrations.format1_owner import belongs_to, read_traces

    with store.reading() as connection:
        if format_of(connection) != FORMAT_WITHOUT_OWNER:
            return
        traces = read_traces(store, connection)
    if not belongs_to(config, store, traces):
        return
    owner = new_owner(config, traces.store_id)
    try:
        with store.writing() as connection:
            if format_of(connection) == FORMAT_WITHOUT_OWNER:
                establish(
                    store, connection, owner, unmarked_are_own=traces.has_newest_batch, files_lost=traces.files_lost
                )
    except engines.DamagedLedger:
        raise
    except StoreError as error:
        raise StoreError(
            "The store has format 1 and could not be upgraded from here. Run `churnwatch status` once as the user "
            f"that runs the checks. {error}"
        ) from None


def new_owner(config: Config, store_id: str) -> Owner:
    """The first owner record of a store."""
    return identity.owner_for(config, store_id, f"{identity.slug(config.programme_name)}_{store_id[:8]}")


def establish(
    store: Store, connection: sa.Connection, owner: Owner, *, unmarked_are_own: bool = False, files_lost: bool = False
) -> None:
    """Migrates the ledger, records its owner and marks its files. Lost files get no marker, so the loss is noticed."""
    from evalcore.store.locations import settle

    migrate(connection)
    identity.record_owner(connection, owner)
    if not files_lost:
        settle(store.files_location, owner, unmarked_are_own=unmarked_are_own)


def _why_none(config: Config, candidates: list[Candidate]) -> str:
    return (
        f"There is no store for programme {config.programme_name!r} of {config.file}. If it has run before, a volume "
        f"may be missing: check state_dir and {engines.DATABASE_URL}. If it is new, run `churnwatch create`. "
        "If its store is lost for good, restore a backup or run `create`, and then `churnwatch restored` with the "
        f"recent lists. {whose_they_are(candidates)}"
    ).strip()


def whose_they_are(candidates: list[Candidate]) -> str:
    """Says whose the stores at this place are, and what to do if one is in truth the asker's."""
    sentences = []
    for candidate in candidates:
        if not candidate.owners:
            sentences.append(
                "A store of format 1 is here, which its own config upgrades at its next command. "
                "If this is that config, and no copy of it, run `churnwatch claim`."
            )
            continue
        owner = candidate.owners[-1]
        sentence = (
            f"The store of {owner.name!r} here belongs to {owner.config_file}. Another programme needs its own `name` "
            f"and state_dir. If this is that config, moved or renamed, "
            f"run `churnwatch claim --from {shlex.quote(owner.name)}`."
        )
        if not owner.named:
            sentence += " If this is a sender's copy, give both the same `name`."
        sentences.append(sentence)
    return " ".join(sentences)
