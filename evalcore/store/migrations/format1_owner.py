"""Tells whose a store of format 1 is. It records no owner, so its last policy and its frozen files must show that."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.errors import UsageError
from evalcore.store.engines import damaged
from evalcore.store.frozen import batch_file
from evalcore.store.identity import Policy, agrees, data_place, has_batches
from evalcore.store.migrations.format1_records import TRIGGER_DEFAULTS
from evalcore.store.transactions import Store

_USUAL_FILE = "churnwatch.toml"


@dataclass(frozen=True)
class Traces:
    """What a store of format 1 shows of the config that wrote it."""

    store_id: str  # the same at every attempt, so that a marker left by a killed migration is still this store's
    last_policy: Policy | None
    has_newest_batch: bool  # the top of the files location has a batch that one of the newest checks names
    files_lost: bool  # it has none, though not every check has been pruned

    def ran_last(self, config: Config) -> bool:
        """Whether the store's last run had this config's policy."""
        policy = config.policy | {"triggers": TRIGGER_DEFAULTS | config.triggers}
        return self.last_policy is not None and agrees(self.last_policy, policy)


def read_traces(store: Store, connection: sa.Connection) -> Traces:
    """Reads them from a ledger of format 1 and from its files location."""

    def bodies(query: str) -> list[str]:
        return list(connection.scalars(sa.text(query)))

    policies = bodies("SELECT body FROM journal WHERE kind = 'PolicyChange' ORDER BY id DESC LIMIT 1")
    newest_checks = bodies("SELECT body FROM checks ORDER BY id DESC LIMIT 4")
    first_rows = bodies("SELECT body FROM checks WHERE id = 1") + bodies("SELECT body FROM journal WHERE id = 1")
    kept_lists = bodies("SELECT digest FROM customer_rows LIMIT 1")
    try:
        last_policy = json.loads(policies[0])["policy"] if policies else None
        batch_files = [batch_file(json.loads(body)["data_digest"]) for body in newest_checks]
    except (ValueError, LookupError, TypeError):
        raise damaged("a record of format 1 is unreadable") from None
    has_newest_batch = any(map(store.files_location.exists, batch_files))
    return Traces(
        store_id=digest(*first_rows) if first_rows else uuid.uuid4().hex,
        last_policy=last_policy,
        has_newest_batch=has_newest_batch,
        files_lost=bool(kept_lists) and not has_newest_batch,
    )


def belongs_to(config: Config, store: Store, traces: Traces) -> bool:
    """Whether the store is this config's, and no neighbouring config's just as well."""
    in_state_dir = store.ledger_in_state_dir or (traces.has_newest_batch and Path(store.files_root) == store.folder)
    folder = config.file.parent.resolve()
    at_home = in_state_dir and store.folder.resolve().is_relative_to(folder)
    files = list(folder.glob("*.toml"))
    if not at_home:
        files += [*folder.parent.glob("*.toml"), *folder.parent.glob("*/*.toml")]
    neighbours = _sharing_state_dir(config, files)
    rivals = [other for other in neighbours if data_place(other) != data_place(config)]
    copies = [other for other in neighbours if other not in rivals and other.file.parent == folder]
    if any(map(traces.ran_last, rivals)) or not _is_the_original(config, copies, traces):
        return False
    if at_home:
        return traces.ran_last(config) or not rivals
    # The store may be shared from anywhere. Format 1 had no `name`, so a config with one is not the one that wrote it.
    if config.name is not None or traces.files_lost:
        return False
    return (traces.ran_last(config) or traces.last_policy is None) and (in_state_dir or has_batches(config))


def _is_the_original(config: Config, copies: Sequence[Config], traces: Traces) -> bool:
    """Of configs in one folder that read the same batches, that is the one that ran last, and then the usual file."""

    def rank(candidate: Config) -> tuple[bool, bool]:
        return traces.ran_last(candidate), candidate.file.name == _USUAL_FILE

    if traces.ran_last(config):
        return all(rank(copy) <= rank(config) for copy in copies)
    return all(rank(copy) < rank(config) for copy in copies)


def _sharing_state_dir(config: Config, files: Sequence[Path]) -> list[Config]:
    """The other unnamed configs among `files` that point at the same state_dir."""
    state_dir = config.resolve(config.state_dir).resolve()
    others = []
    for file in files:
        if file.resolve() == config.file.resolve():
            continue
        try:
            other = load_config(file)
        except UsageError:
            continue
        if other.name is None and other.resolve(other.state_dir).resolve() == state_dir:
            others.append(other)
    return others
