"""Whose a store is. A `name` settles it. Without one, a config is known by where it lies and what it reads."""

import glob
import os
import re
import socket
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from enum import Enum
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.store import schema
from evalcore.store.engines import damaged

Policy = dict[str, Any]


@dataclass(frozen=True)
class Owner:
    """The config that a store belongs to, as it was last seen."""

    store_id: str
    subfolder: str  # where its files lie, if another programme has the top of the files location
    name: str
    named: bool  # False while the name is only the config file's stem
    host: str
    config_file: str
    from_state_dir: str  # the path from state_dir to the config, which survives a move of both
    source: str  # a digest of how the config words its batches, and of its time zone
    data: str  # a digest of where those words lead


class Standing(Enum):
    """What a config is to a store."""

    OWNER = "the programme's own config; the store follows its moves and edits"
    WORKER = "the same programme, run from another place"
    SENDER = "a copy that may read, and cannot show that it should write"
    WHAT_IF = "a copy beside the programme's config, which may try another policy in an analysis"
    STRANGER = "another programme, or one that cannot be told from it"


def owner_for(config: Config, store_id: str, subfolder: str) -> Owner:
    """The record that would make `config` the owner of that store."""
    file = config.file.parent.resolve() / config.file.name
    state_dir = config.resolve(config.state_dir).resolve()
    return Owner(
        store_id=store_id,
        subfolder=subfolder,
        name=config.programme_name,
        named=config.name is not None,
        host=socket.gethostname(),
        config_file=str(file),
        from_state_dir=Path(os.path.relpath(file, state_dir)).as_posix()
        if file.drive == state_dir.drive
        else str(file),
        source=digest(config.batches.path, config.batches.query, config.batches.where, config.timezone),
        data=data_place(config),
    )


def slug(name: str) -> str:
    """A short form of a name that is safe in a path and in SQL. Different names can share one."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:30] or "programme"


def read_owners(connection: sa.Connection) -> list[Owner]:
    """Every owner record, oldest first."""
    columns = [schema.owners.c[field.name] for field in fields(Owner)]
    owners = [Owner(*row) for row in connection.execute(sa.select(*columns).order_by(schema.owners.c.id))]
    if not owners:
        raise damaged("it does not say whose it is")
    return owners


def record_owner(connection: sa.Connection, owner: Owner) -> None:
    """Appends the record. The caller holds the ledger's lock."""
    last_id = connection.scalar(sa.select(sa.func.max(schema.owners.c.id))) or 0
    connection.execute(schema.owners.insert(), {"id": last_id + 1, **asdict(owner)})


def standing_of(
    config: Config,
    asker: Owner,
    owners: Sequence[Owner],
    *,
    in_state_dir: bool,
    read_policies: Callable[[], Sequence[Policy]],
) -> Standing:
    """What this config is to the store that has had these owners. `asker` is its `owner_for` that store.

    `in_state_dir` says that the store's ledger or files lie in this config's state_dir. `read_policies` gives the
    policies that the programme has run under, and is called only when nothing else settles the matter.
    """
    owner = owners[-1]
    if owner.named and asker.named:
        if asker.name == owner.name:
            return Standing.OWNER
        had_that_name = any(past.named and past.name == asker.name for past in owners)
        return Standing.SENDER if had_that_name else Standing.STRANGER

    same_path = asker.config_file == owner.config_file
    moved_together = in_state_dir and asker.from_state_dir == owner.from_state_dir
    if moved_together or (same_path and asker.host == owner.host):
        keeps_its_name = not owner.named or asker.name == owner.name
        return Standing.OWNER if keeps_its_name else Standing.STRANGER
    if asker.named:
        return Standing.STRANGER
    if not owner.named and asker.source == owner.source and _lies_beside(asker, owner, in_state_dir=in_state_dir):
        return Standing.WHAT_IF
    if not any(past.name == asker.name and past.source == asker.source for past in owners):
        return Standing.STRANGER

    same_data = asker.data == owner.data
    if same_path and same_data:
        return Standing.WORKER
    policies = read_policies()
    if policies and not any(agrees(policy, config.policy) for policy in policies):
        return Standing.STRANGER
    if same_data:
        return Standing.WORKER
    return Standing.STRANGER if has_batches(config) else Standing.SENDER


def _lies_beside(asker: Owner, owner: Owner, *, in_state_dir: bool) -> bool:
    """Whether they are two files of one folder, which may have moved together with its state_dir."""
    if asker.name == owner.name:
        return False
    if in_state_dir and Path(asker.from_state_dir).parent == Path(owner.from_state_dir).parent:
        return True
    return Path(asker.config_file).parent == Path(owner.config_file).parent


def agrees(recorded: Any, current: Any) -> bool:
    """Whether two policies are equal, but for keys that only one version of churnwatch knows."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        return all(agrees(recorded[key], current[key]) for key in recorded.keys() & current.keys())
    return bool(recorded == current)


def data_place(config: Config) -> str:
    """A digest of where the config's batches really lie."""
    batches = config.batches
    if batches.path is not None and "://" in batches.path:
        return digest(batches.path, batches.where)
    if batches.path is not None:
        return digest(str(config.resolve(batches.path).resolve()), batches.where)
    # The login is left out: it is a secret, and it changes.
    address = re.sub(r"//.*@|\?.*", "", os.environ.get(batches.url_env, ""))
    return digest(batches.query, address, batches.where)


def has_batches(config: Config) -> bool:
    """Whether the config's source of batches is set up here, as it is not on a host that only sends."""
    batches = config.batches
    if batches.path is None:
        return bool(os.environ.get(batches.url_env))
    folder = config.resolve(batches.path.partition("{date}")[0] + "_").parent
    if folder != config.file.parent:
        return folder.is_dir()
    return any(folder.glob(glob.escape(batches.path).replace("{date}", "*")))
