"""The audit trail, oldest first."""

from evalcore.jobs.programme import Programme
from evalcore.reports.text.audit_log import Event, audit_log


def history(programme: Programme) -> list[Event]:
    """Everything that was checked, scored and decided, as one sentence each."""
    return audit_log(programme.history())
