"""The ways to a store: opening it, and making or claiming one when asked to. Every job goes through `open_store`."""

import os
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import NoStore, StoreError
from evalcore.store import engines, identity, schema
from evalcore.store.candidates import (
    Candidate,
    candidates_at,
    establish,
    find_store,
    has_ledger,
    in_schema,
    new_owner,
    own_store,
    whose_they_are,
)
from evalcore.store.ledger import Ledger
from evalcore.store.migrations import FORMAT_WITHOUT_OWNER
from evalcore.store.transactions import Store as Store
from evalcore.store.transactions import explained, format_of, migrate, require_readable

DATABASE_URL = engines.DATABASE_URL
FILES_URL = "CHURNWATCH_FILES_URL"


@contextmanager
def open_store(config: Config) -> Iterator[Store]:
    """This programme's store, in this version's format. Raises `NoStore` if there is none, or it is another's."""
    with _default_store(config) as default:
        yield own_store(config, default)


@contextmanager
def open_store_again(config: Config) -> Iterator[Store]:
    """`open_store` for a program that asks again and again. Only compiled statements are kept, and no connection."""
    engine = _engine_of_thread(_ledger_address(config), threading.get_ident())
    try:
        yield own_store(config, _store_at(config, engine))
    finally:
        engine.dispose()


@lru_cache(maxsize=32)
def _engine_of_thread(address: str | sa.URL, _thread: int) -> sa.Engine:
    """Each thread has its own, so that none disposes of an engine that another is using."""
    return engines.engine_for(address)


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
        return own_store(config, _store_at(config, self._engines[address]))

    def close(self) -> None:
        """Closes the connections."""
        for engine in self._engines.values():
            engine.dispose()


def create_store(config: Config) -> None:
    """Makes this config's empty store. Refuses if there is one, or if its place or its name is another's."""
    with _default_store(config) as default:
        if default.on_sqlite:
            with explained(f"create state_dir {default.folder}"):
                default.folder.mkdir(parents=True, exist_ok=True)
        with default.lock("create"):
            _require_vacancy(config, candidates_at(default))
            _clear_state_dir(config, default)
            owner = new_owner(config, uuid.uuid4().hex)
            with default.reading() as connection:
                default_is_taken = has_ledger(connection)
            store = in_schema(default, f"churnwatch_{owner.subfolder}") if default_is_taken else default
            with store.writing() as connection:
                if store.schema:
                    connection.execute(sa.schema.CreateSchema(store.schema))
                establish(store, connection, owner)


def claim_store(config: Config, former_name: str | None = None) -> None:
    """Records a person's word that the store of this name, or of `former_name`, is this config's."""
    name = former_name or config.programme_name
    with _default_store(config) as default:
        candidates = candidates_at(default)
        wanted = [candidate for candidate in candidates if candidate.owners and candidate.owners[-1].name == name]
        if not wanted and former_name is None:
            wanted = [candidate for candidate in candidates if not candidate.owners]
        if not wanted:
            raise NoStore(f"No store here has the name {name!r}. {whose_they_are(candidates)}".strip())
        claimed, store = wanted[0], wanted[0].store
        require_readable(claimed.format)
        _require_free_name(config, [other for other in candidates if other is not claimed])
        with store.writing() as connection:
            if format_of(connection) == FORMAT_WITHOUT_OWNER:
                from evalcore.store.migrations.format1_owner import read_traces

                traces = read_traces(store, connection)
                owner, has_newest_batch = new_owner(config, traces.store_id), traces.has_newest_batch
            else:
                migrate(connection)
                last = identity.read_owners(connection)[-1]
                owner = identity.owner_for(config, last.store_id, last.subfolder)
                _require_abandoned(last, claimant=owner)
                has_newest_batch = _has_newest_batch(store, connection)
            establish(store, connection, owner, unmarked_are_own=has_newest_batch)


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
    return Store(engine, config.resolve(config.state_dir), files_root(config))


def files_root(config: Config) -> str:
    """The folder or URL of the config's files location, which other programmes may share. It may hold a secret."""
    files = os.environ.get(FILES_URL) or config.state_dir
    return files if "://" in files else str(config.resolve(files))


def _has_newest_batch(store: Store, connection: sa.Connection) -> bool:
    """Whether the top of the files location has a batch that one of the ledger's newest checks names."""
    from evalcore.store.frozen import batch_file

    newest = Ledger(connection).checks().checks[-4:]
    return any(store.files_location.exists(batch_file(check.data_digest)) for check in newest)


def _require_vacancy(config: Config, candidates: list[Candidate]) -> None:
    if _is_own(find_store(config, candidates)):
        raise StoreError(f"Programme {config.programme_name!r} already has a store. Nothing was changed.")
    if candidates and candidates[0].store.on_sqlite:
        raise NoStore(
            f"There is already a store at {candidates[0].store.ledger_place}. {whose_they_are(candidates)} "
            "For a new programme, set a `name` and a `state_dir` of its own."
        )
    _require_free_name(config, candidates)
    if config.name is None and not all(candidate.owners for candidate in candidates):
        raise NoStore(f"{whose_they_are(candidates)} For a new programme, set a `name` at the top of {config.file}.")


def _is_own(store: Store | None) -> bool:
    return store is not None and not store.read_only_because and not store.what_if_because


def _require_free_name(config: Config, candidates: list[Candidate]) -> None:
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
        earlier = [] if default.ledger_in_state_dir else candidates_at(sqlite)
        if earlier and (_is_used(sqlite) or not _is_own(find_store(config, earlier))):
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
