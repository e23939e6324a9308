"""Finds a programme's store, and makes one only when asked to. Every job reaches its store through `open_store`."""

import os
import shlex
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import NoStore, StoreError
from evalcore.rules.records.journal import PolicyChange
from evalcore.store import engines, identity, schema
from evalcore.store.identity import Owner, Standing
from evalcore.store.ledger import Ledger
from evalcore.store.migrations import FORMAT_WITHOUT_OWNER
from evalcore.store.transactions import Store as Store
from evalcore.store.transactions import explained, format_of, migrate, require_readable

DATABASE_URL = engines.DATABASE_URL
FILES_URL = "CHURNWATCH_FILES_URL"

# The ledgers that this role may read, and whether each is in the connection's default schema, which comes first.
_LEDGER_SCHEMAS = sa.text(
    "SELECT nspname, pg_table_is_visible(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE relname = 'churnwatch_format' AND (pg_table_is_visible(c.oid) OR nspname ~ '^churnwatch_[a-z0-9_]+$')"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 2 DESC, 1"
)


@dataclass(frozen=True)
class _Candidate:
    """A ledger at the place that a config points at. It may be another programme's."""

    store: Store
    format: str
    owners: list[Owner]  # oldest first; empty for the format that records none

    def has_had(self, name: str) -> bool:
        return any(owner.name == name for owner in self.owners)


@contextmanager
def open_store(config: Config) -> Iterator[Store]:
    """This programme's store, in this version's format. Raises `NoStore` if there is none, or it is another's."""
    with _default_store(config) as default:
        yield _own_store(config, default)


class StoreReader:
    """Opens a store for each request of a server, for short reads.

    It keeps the engine and with it the compiled statements. It keeps nothing that it has read, so a store that is
    restored, removed or claimed by another config counts at the next request.
    """

    def __init__(self) -> None:
        self._engines: dict[str | sa.URL, sa.Engine] = {}
        self._making = threading.Lock()

    def open(self, config: Config) -> Store:
        """As `open_store`. The store needs no closing, and its transactions must not be nested."""
        address = _ledger_address(config)
        with self._making:
            if address not in self._engines:
                self._engines[address] = engines.engine_for(address, for_server=True)
        return _own_store(config, _store_at(config, self._engines[address]))

    def close(self) -> None:
        """Closes the connections."""
        for engine in self._engines.values():
            engine.dispose()


def _own_store(config: Config, default: Store) -> Store:
    candidates = _candidates(default)
    store = _find(config, candidates)
    if store is None:
        raise NoStore(_why_none(config, candidates))
    return store


def create_store(config: Config) -> None:
    """Makes this config's empty store. Refuses if there is one, or if its place or its name is another's."""
    with _default_store(config) as default:
        if default.on_sqlite:
            with explained(f"create state_dir {default.folder}"):
                default.folder.mkdir(parents=True, exist_ok=True)
        with default.lock("create"):
            _require_vacancy(config, _candidates(default))
            _clear_state_dir(config, default)
            owner = _new_owner(config, uuid.uuid4().hex)
            with default.reading() as connection:
                default_is_taken = _has_ledger(connection)
            store = _in_schema(default, f"churnwatch_{owner.subfolder}") if default_is_taken else default
            with store.writing() as connection:
                if store.schema:
                    connection.execute(sa.schema.CreateSchema(store.schema))
                _record(store, connection, owner)


def claim_store(config: Config, former_name: str | None = None) -> None:
    """Records a person's word that the store of this name, or of `former_name`, is this config's."""
    name = former_name or config.programme_name
    with _default_store(config) as default:
        candidates = _candidates(default)
        wanted = [candidate for candidate in candidates if candidate.owners and candidate.owners[-1].name == name]
        if not wanted and former_name is None:
            wanted = [candidate for candidate in candidates if not candidate.owners]
        if not wanted:
            raise NoStore(f"No store here has the name {name!r}. {_others(candidates)}".strip())
        claimed, store = wanted[0], wanted[0].store
        require_readable(claimed.format)
        _require_free_name(config, [other for other in candidates if other is not claimed])
        with store.writing() as connection:
            if format_of(connection) == FORMAT_WITHOUT_OWNER:
                from evalcore.store.migrations.format1_owner import read_traces

                traces = read_traces(store, connection)
                owner, has_newest_batch = _new_owner(config, traces.store_id), traces.has_newest_batch
            else:
                migrate(connection)
                last = identity.read_owners(connection)[-1]
                owner = identity.owner_for(config, last.store_id, last.subfolder)
                _require_abandoned(last, claimant=owner)
                has_newest_batch = _has_newest_batch(store, connection)
            _record(store, connection, owner, unmarked_are_own=has_newest_batch)


def _require_abandoned(owner: identity.Owner, *, claimant: identity.Owner) -> None:
    """A config that is still in its place has not moved, so one that reads other batches is another programme."""
    elsewhere = owner.host == claimant.host and owner.config_file != claimant.config_file
    if elsewhere and owner.data != claimant.data and Path(owner.config_file).exists():
        raise NoStore(
            f"The store belongs to {owner.config_file}, which is still there and reads other batches. Give this "
            "config its own `name` and state_dir, and run `churnwatch create`. If that file is out of use, remove it."
        )


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty SQLite store that is gone afterwards, whatever the environment says."""
    with tempfile.TemporaryDirectory(prefix="churnwatch-") as folder:
        store = Store(engines.engine_for(engines.sqlite_url(Path(folder))), Path(folder), folder)
        sa.event.listen(store.engine, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = OFF"))
        try:
            with store.writing() as connection:
                migrate(connection)
            yield store
        finally:
            store.engine.dispose()


@contextmanager
def _default_store(config: Config) -> Iterator[Store]:
    """The place that the config and the environment point at. It may be empty, or another programme's."""
    engine = engines.engine_for(_ledger_address(config))
    try:
        yield _store_at(config, engine)
    finally:
        engine.dispose()


def _ledger_address(config: Config) -> str | sa.URL:
    return os.environ.get(DATABASE_URL) or engines.sqlite_url(config.resolve(config.state_dir))


def _store_at(config: Config, engine: sa.Engine) -> Store:
    files = os.environ.get(FILES_URL) or config.state_dir
    return Store(engine, config.resolve(config.state_dir), files if "://" in files else str(config.resolve(files)))


def _in_schema(default: Store, name: str) -> Store:
    return replace(default, engine=engines.in_schema(default.engine, name), schema=name)


def _has_ledger(connection: sa.Connection) -> bool:
    return sa.inspect(connection).has_table("churnwatch_format")


def _candidates(default: Store) -> list[_Candidate]:
    """Every ledger at that place. A SQLite file has at most one. It creates nothing."""
    if default.on_sqlite:
        with explained(f"read the ledger in {default.folder}"):
            if not Path(default.ledger_place).exists():
                return []  # connecting would create it
        with default.reading() as connection:
            return [_candidate(default, connection)] if _has_ledger(connection) else []
    candidates = []
    with default.reading() as connection:
        for name, is_default in connection.execute(_LEDGER_SCHEMAS).all():
            if is_default:
                candidates.append(_candidate(default, connection))
            else:
                engines.enter_schema(connection, name)
                candidates.append(_candidate(_in_schema(default, name), connection))
    return candidates


def _candidate(store: Store, connection: sa.Connection) -> _Candidate:
    """It reads the owners of a newer format too, since that store may be another programme's."""
    number = format_of(connection)
    return _Candidate(store, number, [] if number == FORMAT_WITHOUT_OWNER else identity.read_owners(connection))


def _find(config: Config, candidates: list[_Candidate]) -> Store | None:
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


def _standing(config: Config, asker: Owner, candidate: _Candidate) -> Standing:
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
    owner = _new_owner(config, traces.store_id)
    try:
        with store.writing() as connection:
            if format_of(connection) == FORMAT_WITHOUT_OWNER:
                _record(
                    store, connection, owner, unmarked_are_own=traces.has_newest_batch, files_lost=traces.files_lost
                )
    except engines.DamagedLedger:
        raise
    except StoreError as error:
        raise StoreError(
            "The store has format 1 and could not be upgraded from here. Run `churnwatch status` once as the user "
            f"that runs the checks. {error}"
        ) from None


def _has_newest_batch(store: Store, connection: sa.Connection) -> bool:
    """Whether the top of the files location has a batch that one of the ledger's newest checks names."""
    from evalcore.store.frozen import batch_file

    newest = Ledger(connection).checks().checks[-4:]
    return any(store.files_location.exists(batch_file(check.data_digest)) for check in newest)


def _new_owner(config: Config, store_id: str) -> Owner:
    return identity.owner_for(config, store_id, f"{identity.slug(config.programme_name)}_{store_id[:8]}")


def _record(
    store: Store, connection: sa.Connection, owner: Owner, *, unmarked_are_own: bool = False, files_lost: bool = False
) -> None:
    """Migrates the ledger, records its owner and marks its files. Lost files get no marker, so the loss is noticed."""
    from evalcore.store.locations import settle

    migrate(connection)
    identity.record_owner(connection, owner)
    if not files_lost:
        settle(store.files_location, owner, unmarked_are_own=unmarked_are_own)


def _require_vacancy(config: Config, candidates: list[_Candidate]) -> None:
    if _is_own(_find(config, candidates)):
        raise StoreError(f"Programme {config.programme_name!r} already has a store. Nothing was changed.")
    if candidates and candidates[0].store.on_sqlite:
        raise NoStore(
            f"There is already a store at {candidates[0].store.ledger_place}. {_others(candidates)} "
            "For a new programme, set a `name` and a `state_dir` of its own."
        )
    _require_free_name(config, candidates)
    if config.name is None and not all(candidate.owners for candidate in candidates):
        raise NoStore(f"{_others(candidates)} For a new programme, set a `name` at the top of {config.file}.")


def _is_own(store: Store | None) -> bool:
    return store is not None and not store.read_only_because and not store.what_if_because


def _require_free_name(config: Config, candidates: list[_Candidate]) -> None:
    """A name is never used twice, since a sender may still hold a config that has it."""
    if any(candidate.has_had(config.programme_name) for candidate in candidates):
        raise NoStore(
            f"There is already a store for a programme {config.programme_name!r} in this database. "
            f"For a new programme, set another `name` at the top of {config.file}."
        )


def _clear_state_dir(config: Config, default: Store) -> None:
    """Refuses to start afresh beside an earlier store's work. An unused store, as `init` leaves, makes way."""
    from evalcore.store.frozen import frozen_files
    from evalcore.store.locations import markers

    def refusal(what: str) -> StoreError:
        return StoreError(
            f"There is no ledger here, yet there {what}. Check {DATABASE_URL}, or restore the ledger from a backup. "
            "To start afresh, move the old ledger and its files away, or set another state_dir."
        )

    sqlite = replace(default, engine=engines.engine_for(engines.sqlite_url(default.folder)))
    try:
        earlier = [] if default.ledger_in_state_dir else _candidates(sqlite)
        if earlier and (_is_used(sqlite) or not _is_own(_find(config, earlier))):
            raise refusal(f"is another at {sqlite.ledger_place}")
    finally:
        sqlite.engine.dispose()
    if earlier:
        with explained(f"remove the unused ledger in {default.folder}"):
            Path(sqlite.ledger_place).unlink()

    if os.environ.get(FILES_URL):
        return
    location = default.files_location
    marked = markers(location)
    if default.on_sqlite or not marked or config.programme_name in marked.values():
        frozen = frozen_files(location)
        if frozen:
            raise refusal(f"are frozen files such as {location.location(frozen[0])}")
        for file, name in marked.items():
            if name == config.programme_name:
                location.delete(file)


def _is_used(store: Store) -> bool:
    with store.reading() as connection:
        return any(connection.scalar(sa.select(table.c.id).limit(1)) for table in (schema.checks, schema.journal))


def _why_none(config: Config, candidates: list[_Candidate]) -> str:
    return (
        f"There is no store for programme {config.programme_name!r} of {config.file}. If it has run before, a volume "
        f"may be missing: check state_dir and {DATABASE_URL}. If it is new, run `churnwatch create`. If its store "
        "is lost for good, restore a backup or run `create`, and then `churnwatch restored` with the recent lists. "
        f"{_others(candidates)}"
    ).strip()


def _others(candidates: list[_Candidate]) -> str:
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
