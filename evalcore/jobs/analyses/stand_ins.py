"""Finds the stand-ins for past exclusions that `threshold`, `compare` and `replay` play their lists with."""

from collections.abc import Sequence

from evalcore.jobs.monitor.screening import readable_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import OptOuts
from evalcore.rules.records.checks import Check
from evalcore.rules.scorecards.stand_ins import StandIns, stand_ins_from


def stand_ins_for(programme: Programme, checks: Sequence[Check]) -> StandIns:
    """The exclusions of the newest batch. If that was backfilled, the opt-out list is read as it is now."""
    contact = programme.config.contact
    newest = None
    if checks and (contact.exclude or contact.shares_with):
        newest = readable_batch(programme.store.files, checks[-1])
    if newest is None:
        return StandIns(contact.cap, {})
    opt_outs = None if checks[-1].live else untimed_opt_outs(programme)
    return stand_ins_from(newest, contact.cap, opt_outs)


def untimed_opt_outs(programme: Programme) -> OptOuts | None:
    """Today's opt-out list, if it has no times. One that has them says who was excluded from each past batch."""
    rule = programme.config.contact.exclude
    if rule and rule.has_source and not rule.excluded_at:
        return programme.sources.opt_outs()
    return None
