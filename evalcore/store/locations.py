"""Where a store's files lie. A marker among them ties them to one ledger.

The first programme at a files location has its top, and each later one a subfolder. The marker is in `batches/`, so
that every backup of the frozen batches holds it.
"""

from evalcore.errors import NoStore
from evalcore.store.files import Files
from evalcore.store.frozen import BATCHES, frozen_files
from evalcore.store.identity import Owner
from evalcore.store.schema import MARKER_ENDING, marker_file


def own_files(location: Files, owner: Owner) -> Files:
    """The owner's part of a files location. Raises `NoStore` if it has none there."""
    files = _marked(location, owner)
    if files is None:
        raise NoStore(
            f"The files of programme {owner.name!r} are not at {location.location('')}. A volume may be missing: "
            "check state_dir and CHURNWATCH_FILES_URL, or restore them. If they are gone for good, run "
            "`churnwatch claim`."
        )
    return files


def settle(location: Files, owner: Owner, *, unmarked_are_own: bool = False) -> Files:
    """Marks a part of the location as the owner's, unless one is already. Returns that part."""
    files = _marked(location, owner)
    if files is not None:
        return files
    if not markers(location) and (unmarked_are_own or not frozen_files(location)):
        _mark(location, owner)
        if len(markers(location)) == 1:
            return location
        location.delete(marker_file(owner.store_id))  # another programme came at the same moment
    files = location.under(owner.subfolder)
    _mark(files, owner)
    return files


def markers(location: Files) -> dict[str, str]:
    """The markers at the top of a location: by file, the name that its programme had when it was written."""
    names = {}
    for file in location.names(BATCHES):
        if file.endswith(MARKER_ENDING):
            with location.reading(file) as source:
                names[file] = source.read().decode(errors="replace")
    return names


def _marked(location: Files, owner: Owner) -> Files | None:
    for files in (location, location.under(owner.subfolder)):
        if files.exists(marker_file(owner.store_id)):
            return files
    return None


def _mark(files: Files, owner: Owner) -> None:
    with files.writing(marker_file(owner.store_id), durable=True) as sink:
        sink.write(owner.name.encode())
