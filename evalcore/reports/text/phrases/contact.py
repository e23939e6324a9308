"""The sentences of the gate and of the list that it hands out."""

from evalcore.rules.records.exclusions import Bar

BARS = {
    Bar.COLUMN: "excluded by a column of the batch",
    Bar.OPTED_OUT: "on the opt-out list",
    Bar.LEFT: "left, by the label feed",
    Bar.SHARED_COOLDOWN: "listed by a programme in contact.shares_with",
    Bar.SHARED_HOLDOUT: "held out by a programme in contact.shares_with",
}
PHRASES = {
    "gate.incident": "Incident {incident} is open: {summary}",
    "paused_by": "{by} paused contact by hand: {reason}",
    "gate.newer_batch": "The current batch is that of {batch_date}, yet {newest} has been checked. "
    "Look at the clock and `timezone`.",
    "gate.schedule_changed": "The schedule has changed since the batch of {newest}. "
    "Contact can open again with that of {next_batch}.",
    "gate.sent_before_restore": "The current list went out before the restore, so there is no second one.",
    "gate.unchecked": "The batch of {batch_date} has not been checked, so there is no permit.",
    "gate.no_permit": "The batch of {batch_date} has no permit: it needs a passing check.",
    "gate.expired": "The permit for {batch_date} has expired.",
    "gate.other_model": "The current list is from model {version!r}, which is no longer the approved one. "
    "If it has gone out, contact reopens with the next batch.",
    "gate.terms_changed": "The cap, a threshold, the cooldown, the holdout share or the ranking has changed since "
    "this list was made. Check it again.",
    "gate.not_screened": "contact.exclude, contact.shares_with and contact.columns, as they are now, have not been "
    "applied to the current list. Run `churnwatch check` on a sound batch that has the columns which they name.",
    "gate.override_ended": "The current list failed its check, its override has ended, and it cannot be replaced.",
    "gate.not_released": "The list of {batch_date} has not been released.",
    "gate.cannot_pay": "Contact cannot pay at the values in [economics].",
}
