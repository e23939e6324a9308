"""Marks the stored pages as out of date, without the ledger. The next run renders them again."""

import json
import logging
import re

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.errors import quotable
from evalcore.reports.pages import names
from evalcore.store.database import files_root
from evalcore.store.files import Files
from evalcore.store.identity import Owner, owner_for

log = logging.getLogger(__name__)

OWNER_KEY = "owner"  # among the pages' fingerprints: the `signature` of their programme
_VALID_UNTIL = re.compile(rb'(<p [^>]*id="expiry"[^>]* data-until=")\d+')  # as templates/expiry.html writes it


def signature(owner: Owner) -> str:
    """Tells a programme's pages from those of others that share its files location."""
    return digest(owner.name if owner.named else owner.config_file)


def mark_pages_of(config: Config) -> None:
    """Finds this config's pages and marks them, for when its ledger cannot say where they are. It never raises."""
    try:
        location = Files(files_root(config))
        wanted = signature(owner_for(config, store_id="", subfolder=""))
        for files in (location, *location.subfolders()):
            if _fingerprints(files).get(OWNER_KEY) == wanted:
                mark_pages(files)
                return
    except Exception as error:
        log.warning("The stored pages could not be marked as out of date: %s", quotable(error))


def mark_pages(files: Files) -> None:
    """Marks the pages that tell the state: the index and the incidents."""
    stored = [path.rpartition("/")[2] for path in files.names(names.FOLDER)]
    telling = [name for name in stored if name == names.INDEX or re.fullmatch(r"incident-\d+\.html", name)]
    fingerprints = _fingerprints(files)
    if fingerprints:
        kept = {name: fingerprint for name, fingerprint in fingerprints.items() if name not in telling}
        _write(files, names.FINGERPRINTS, json.dumps(kept).encode())
    for name in telling:
        _write(files, name, _VALID_UNTIL.sub(rb"\g<1>0", _read(files, name), count=1))


def _fingerprints(files: Files) -> dict[str, str]:
    if not files.exists(f"{names.FOLDER}/{names.FINGERPRINTS}"):
        return {}
    return dict(json.loads(_read(files, names.FINGERPRINTS)))


def _read(files: Files, name: str) -> bytes:
    with files.reading(f"{names.FOLDER}/{name}") as source:
        return bytes(source.read())


def _write(files: Files, name: str, content: bytes) -> None:
    with files.writing(f"{names.FOLDER}/{name}") as sink:
        sink.write(content)
