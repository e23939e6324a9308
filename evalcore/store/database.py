"""Finds a programme's store, and makes one only when asked to. Every job reaches its store through `open_store`."""

import os
import re
import shlex
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import NoStore, StoreError
from evalcore.store import engines, identity, schema
from evalcore.store.identity import Owner, Standing
from evalcore.store.transactions import Store as Store
from evalcore.store.transactions import explained, format_of, migrate

DATABASE_URL = engines.DATABASE_URL
FILES_URL = "CHURNWATCH_FILES_URL"

_UNRECORDED = "0001"  # the format that records no owner
# The ledgers that this role may read, and whether each is in the connection's default schema, which comes first.
_LEDGER_SCHEMAS = sa.text(
    "SELECT nspname, pg_table_is_visible(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE relname = 'churnwatch_format' AND (pg_table_is_visible(c.oid) OR nspname ~ '^churnwatch_[a-z0-9_]+$')"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 2 DESC, 1"
)


@contextmanager
def open_store(config: Config) -> Iterator[Store]:
    """This programme's store, in this version's format. Raises `NoStore` if there is none, or it is another's."""
    with _default_store(config) as default:
        stores = _stores(default)
        store = _find(config, stores)
        if store is None:
            raise NoStore(_why_none(config, stores))
        yield store


def create_store(config: Config) -> None:
    """Makes this config's empty store. Refuses if there is one, or if its place or its name is another's."""
    with _default_store(config) as default:
        if default.on_sqlite:
            with explained(f"create state_dir {default.folder}"):
                default.folder.mkdir(parents=True, exist_ok=True)
        with default.lock("create"):
            _require_vacancy(config, _stores(default))
            _clear_state_dir(config, default)
            owner = _new_owner(config)
            with default.reading() as connection:
                default_is_taken = sa.inspect(connection).has_table("churnwatch_format")
            store = _in_schema(default, f"churnwatch_{owner.subfolder}") if default_is_taken else default
            with store.writing() as connection:
                if store.schema:
                    connection.execute(sa.schema.CreateSchema(store.schema))
                _record(store, connection, owner)


def claim_store(config: Config, former_name: str | None = None) -> None:
    """Records a person's word that the store of this name, or of `former_name`, is this config's."""
    name = former_name or config.programme_name
    with _default_store(config) as default:
        stores = _stores(default)
        owners = {store: _owners(store) for store in stores}
        wanted = [store for store in stores if owners[store] and owners[store][-1].name == name]
        if not wanted and former_name is None:
            wanted = [store for store in stores if not owners[store]]
        if not wanted:
            raise NoStore(f"No store here has the name {name!r}. {_others(stores)}".strip())
        store = wanted[0]
        _require_free_name(config, [other for other in stores if other != store])
        if owners[store]:
            owner = identity.owner_for(config, owners[store][-1].store_id, owners[store][-1].subfolder)
        else:
            owner = _new_owner(config)
        with store.writing() as connection:
            _record(store, connection, owner, unmarked_are_own=_has_newest_batch(store, connection))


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
    folder, files = config.resolve(config.state_dir), os.environ.get(FILES_URL) or config.state_dir
    engine = engines.engine_for(os.environ.get(DATABASE_URL) or engines.sqlite_url(folder))
    try:
        yield Store(engine, folder, files if "://" in files else str(config.resolve(files)))
    finally:
        engine.dispose()


def _in_schema(default: Store, name: str) -> Store:
    return replace(default, engine=engines.in_schema(default.engine, name), schema=name)


def _stores(default: Store) -> list[Store]:
    """Every ledger at that place. A SQLite file has at most one."""
    if default.on_sqlite:
        return [default] if default.stored_format() else []
    with default.reading() as connection:
        schemas = connection.execute(_LEDGER_SCHEMAS).all()
    return [default if is_default else _in_schema(default, name) for name, is_default in schemas]


def _owners(store: Store) -> list[Owner]:
    """Empty for the format that records none. It reads past a newer format, which may be another programme's."""
    with store.reading() as connection:
        if sa.inspect(connection).has_table(schema.owners.name) or format_of(connection) != _UNRECORDED:
            return identity.read_owners(connection)
    return []


def _find(config: Config, stores: list[Store]) -> Store | None:
    owners = {store: _owners(store) for store in stores}
    # A store that has had this name is the only candidate. Otherwise the programme may just have been named.
    by_name = [store for store in stores if any(owner.name == config.programme_name for owner in owners[store])]
    for store in by_name or stores:
        if not owners[store]:
            if not _adopt(config, store):
                continue
            owners[store] = _owners(store)
        owner = owners[store][-1]
        with store.reading() as connection:
            standing = identity.standing_of(config, owners[store], connection, in_state_dir=_in_state_dir(store, owner))
        if standing is not Standing.STRANGER:
            if store.stored_format() != schema.REVISION:
                with store.writing() as connection:
                    migrate(connection)
            return _opened(config, store, owner, standing)
    return None


def _opened(config: Config, store: Store, owner: Owner, standing: Standing) -> Store:
    if standing is Standing.SENDER:
        reason = (
            f"{config.file} is a copy of the config of programme {owner.name!r}, and may only read its store. Use "
            f"{owner.config_file} on {owner.host}, or give both the same `name`. If the config has moved for good, "
            "run `churnwatch claim`."
        )
        return replace(store, owner=owner, read_only_because=reason)
    if standing is Standing.WORKER:
        return replace(store, owner=owner)
    current = identity.owner_for(config, owner.store_id, owner.subfolder)
    newly_named = current.named and not owner.named
    moved_or_edited = not owner.named and replace(current, host=owner.host) != owner
    store = replace(store, owner=current, owner_changed=moved_or_edited)
    if newly_named:
        # Recorded at once, so that copies can use the name. A role that cannot write leaves it to the next run.
        with suppress(StoreError), store.write():
            pass
    return store


def _in_state_dir(store: Store, owner: Owner | None = None) -> bool:
    """Whether the store's ledger, or the marker of its files, is in the state_dir of the config that asks."""
    if store.engine.url == engines.sqlite_url(store.folder):
        return True
    if owner is None:
        return False
    marker = schema.marker_file(owner.store_id)
    with suppress(PermissionError):  # a sender need not be able to read the files
        return any((store.folder / part / marker).is_file() for part in ("", owner.subfolder))
    return False


def _adopt(config: Config, store: Store) -> bool:
    """Migrates a store that records no owner, if it is this config's."""
    with store.reading() as connection:
        policies = identity.read_policies(connection)
        has_batch = _has_newest_batch(store, connection)
        has_files = has_batch or not _has_kept_checks(connection)
    in_state_dir = _in_state_dir(store) or (has_batch and Path(store.files_root) == store.folder)
    if not identity.owns_unrecorded(config, policies, in_state_dir=in_state_dir, has_files=has_files):
        return False
    try:
        with store.writing() as connection:
            if format_of(connection) == _UNRECORDED:  # unless another run was quicker
                _record(store, connection, _new_owner(config), unmarked_are_own=has_batch, files_lost=not has_files)
    except StoreError as error:
        raise StoreError(
            "The store has format 1 and could not be upgraded from here. Run `churnwatch status` once as the user "
            f"that runs the checks. {error}"
        ) from None
    return True


def _has_kept_checks(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(schema.customer_rows.c.check_id).limit(1)) is not None


def _has_newest_batch(store: Store, connection: sa.Connection) -> bool:
    """Whether the top of the files location has a batch that one of the ledger's newest checks names."""
    from evalcore.store.frozen import batch_file

    bodies = connection.scalars(sa.select(schema.checks.c.body).order_by(schema.checks.c.id.desc()).limit(4)).all()
    digests = re.findall(r'"data_digest":"(\w+)"', "".join(bodies))
    return any(store.files_location.exists(batch_file(digest)) for digest in digests)


def _new_owner(config: Config) -> Owner:
    store_id = uuid.uuid4().hex
    return identity.owner_for(config, store_id, f"{identity.slug(config.programme_name)}_{store_id[:8]}")


def _record(
    store: Store, connection: sa.Connection, owner: Owner, *, unmarked_are_own: bool = False, files_lost: bool = False
) -> None:
    """Migrates the ledger, records its owner and marks its files. Lost files get no marker, so the loss is noticed."""
    from evalcore.store.locations import settle

    format_of(connection)  # refuses a newer one
    migrate(connection)
    identity.record_owner(connection, owner)
    if not files_lost:
        settle(store.files_location, owner, unmarked_are_own=unmarked_are_own)


def _require_vacancy(config: Config, stores: list[Store]) -> None:
    own = _find(config, stores)
    if own is not None and not own.read_only_because:
        raise StoreError(f"Programme {config.programme_name!r} already has a store. Nothing was changed.")
    if stores and stores[0].on_sqlite:
        raise NoStore(
            f"There is already a store at {stores[0].ledger_place}. {_others(stores)} "
            "For a new programme, set a `name` and a `state_dir` of its own."
        )
    _require_free_name(config, stores)
    if config.name is None and not all(map(_owners, stores)):
        raise NoStore(f"{_others(stores)} For a new programme, set a `name` at the top of {config.file}.")


def _require_free_name(config: Config, stores: list[Store]) -> None:
    """A name is never used twice, since a sender may still hold a config that has it."""
    if any(owner.name == config.programme_name for store in stores for owner in _owners(store)):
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
    if not _in_state_dir(default) and sqlite.stored_format():
        try:
            with sqlite.reading() as connection:
                used = any(
                    connection.scalar(sa.select(table.c.id).limit(1)) for table in (schema.checks, schema.journal)
                )
            if used or _find(config, [sqlite]) is None:
                raise refusal(f"is another at {sqlite.ledger_place}")
        finally:
            sqlite.engine.dispose()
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


def _why_none(config: Config, stores: list[Store]) -> str:
    return (
        f"There is no store for programme {config.programme_name!r} of {config.file}. If it has run before, a volume "
        f"may be missing: check state_dir and {DATABASE_URL}. If it is new, run `churnwatch create`. {_others(stores)}"
    ).strip()


def _others(stores: list[Store]) -> str:
    """Says whose the stores at this place are, and what to do if one is in truth the asker's."""
    sentences = []
    for store in stores:
        owners = _owners(store)
        if not owners:
            sentences.append(
                "A store of format 1 is here, which its own config upgrades at its next command. "
                "If this is that config, and no sender's copy of it, run `churnwatch claim`."
            )
            continue
        owner = owners[-1]
        sentence = (
            f"The store of {owner.name!r} here belongs to {owner.config_file}; if this is that config, moved or "
            f"renamed, run `churnwatch claim --from {shlex.quote(owner.name)}`."
        )
        if not owner.named:
            sentence += " If this is a sender's copy, give both the same `name`."
        sentences.append(sentence)
    return " ".join(sentences)
