"""The rule `blind`: contact may not go on for long while no labels can say whether the model works."""

from datetime import date

from evalcore.config.schema import Config
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert
from evalcore.rules.schedule import DAY, local_day

_REMINDER_DAYS = 7


def blind_since(history: History, today: date, config: Config) -> date | None:
    """The day from which labels have been overdue or in doubt, with no trusted ones for any later batch.

    A backfilled batch counts from the day on which it was first stored, so that a warning precedes the pause.
    """
    first_stored = {check.batch_date: local_day(check.at, config.zone) for check in reversed(history.checks)}
    starts: list[date] = []
    for check in reversed(list(history.batches.values())):
        card = history.scorecards.get(check.id)
        if card and not card.doubt:
            break
        if check.scoreable:
            wait = config.labels.horizon_days + (0 if card else config.labels.overdue_days)
            starts.append(max(check.batch_date + DAY * wait, first_stored[check.batch_date]))
    return min((start for start in starts if start <= today), default=None)


def blind_alert(history: History, today: date, config: Config) -> Alert:
    """Pending from the first blind day, with a reminder each week, and firing after `labels.blind_days`."""
    action, since = config.triggers.blind, blind_since(history, today, config)
    if since is None:
        return Alert("blind", "ok", action, "The newest labels that are due are trusted.", remind_days=_REMINDER_DAYS)
    limit = since + DAY * config.labels.blind_days
    message = f"Labels have been overdue or in doubt since {since}, so nothing shows whether the model works."
    if today >= limit:
        return Alert("blind", "firing", action, message, remind_days=_REMINDER_DAYS)
    if action == "pause":
        message += f" Contact pauses on {limit} unless trusted labels arrive."
    return Alert("blind", "pending", action, message, remind_days=_REMINDER_DAYS)
