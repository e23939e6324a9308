"""The real hand-outs whose cooldown reaches into the batches that an analysis plays."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date

from evalcore.jobs.programme import Programme
from evalcore.rules.contact.cooldown import cooldown_of
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.records.checks import Release
from evalcore.rules.records.history import GateHistory
from evalcore.rules.records.journal import LostContacts
from evalcore.stats.arrays import Keys


def earlier_lists(programme: Programme, history: GateHistory, played: Collection[date]) -> dict[date, Keys]:
    """Whom a check of a `played` batch has in its cooldown, by the day from which they count.

    The hand-outs of the played batches themselves are left out, since the analysis makes its own lists for those.
    """
    releases: dict[Release, date] = {}
    recovered: dict[LostContacts, date] = {}
    for batch_date in played:
        cooldown = cooldown_of(history, batch_date, programme.config.contact.cooldown_days, programme.schedule)
        releases.update(cooldown.releases)
        recovered.update(cooldown.recovered)
    keys: dict[date, list[int]] = defaultdict(list)
    with programme.store.read() as ledger:
        for release, day in releases.items():
            if release.batch_date not in played:
                keys[day] += ledger.listing(release.check_id).keys
    for lost, day in recovered.items():
        if lost.batch_date not in played:
            keys[day] += lost.keys
    return {day: as_keys(customers) for day, customers in keys.items()}
