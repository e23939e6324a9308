"""The triggers about the label feed. Contact may not go on for long while nothing shows whether the model works."""

from datetime import date
from math import ceil

from evalcore.rules.records.facts import Command, fact
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.schedule import DAY, WEEK, last_day
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.state import from_faults


def _overdue(present: Present) -> Judgement:
    history, labels = present.history, present.config.labels
    reach = history.feed.furthest if history.feed else date.min
    for batch_date in history.batches:
        end = last_day(batch_date, labels.horizon_days)
        if end > reach and (present.today - end).days > labels.overdue_days:
            if reach == date.min:
                return Judgement("firing", fact("labels_overdue.never", batch_date=batch_date, due=end + DAY))
            return Judgement("firing", fact("labels_overdue", batch_date=batch_date, due=end + DAY, reach=reach))
    return Judgement("ok", fact("labels_overdue.sound"))


LABELS_OVERDUE = Trigger(
    code="labels_overdue",
    title="Labels are overdue",
    meaning="A window ended more than `labels.overdue_days` ago, and `complete_through` has not reached it.",
    advice="Have the label feed and its complete-through day brought up to date.",
    first_command="evaluate",
    judge=_overdue,
    sentences={
        "labels_overdue": "The labels of {batch_date} were due on {due}, "
        "and the label feed is complete only through {reach}.",
        "labels_overdue.never": "The labels of {batch_date} were due on {due}, "
        "and the label feed has shown no complete day yet.",
        "labels_overdue.sound": "No labels are overdue.",
    },
)


def _label_feed(present: Present) -> Judgement:
    history = present.history
    findings = history.feed.findings if history.feed else ()
    faults = [finding.message for finding in findings if finding.action == "review"]
    for kind in (history.early_scores, history.scorecards):
        measured: list[Measurement] = [kind[check.id] for check in history.batches.values() if check.id in kind]
        if measured and measured[-1].doubt:
            faults.append(fact("labels_in_doubt", batch_date=measured[-1].batch_date, doubt=measured[-1].doubt))
    return from_faults(faults, fact("label_feed.sound"), known=history.feed is not None)


LABEL_FEED = Trigger(
    code="label_feed",
    title="The label feed looks wrong",
    meaning="The label feed is suspect, so the batches that it affects judge no model.",
    advice="Have the feed's owner repair it, then run `churnwatch evaluate`.",
    first_command="evaluate",
    guide="The message names the [suspicion](data.md#labels-in-doubt), and the config key that answers it if there "
    "is one. If the feed is right after all, run `churnwatch evaluate --accept-labels`, but never while its ids match "
    "nobody.",
    judge=_label_feed,
    sentences={"label_feed.sound": "The label feed looks sound."},
)


def _blind_since(present: Present) -> date | None:
    """The day from which labels have been overdue or in doubt, with no trusted ones for any later batch.

    A backfilled batch counts from the day on which it was first stored, so that a warning precedes the pause.
    """
    history, labels, schedule = present.history, present.config.labels, present.config.schedule
    first_stored = {check.batch_date: check.at for check in reversed(history.checks)}
    starts: list[date] = []
    for check in reversed(list(history.batches.values())):
        card = history.scorecards.get(check.id)
        if card and not card.doubt:
            break
        if check.scoreable:
            wait = labels.horizon_days + (_grace_of_a_doubt(present) if card else labels.overdue_days)
            starts.append(max(check.batch_date + DAY * wait, schedule.day_of(first_stored[check.batch_date])))
    return min((start for start in starts if start <= present.today), default=None)


def _grace_of_a_doubt(present: Present) -> int:
    """One doubted window never pauses contact. Where the next is a month away, the count starts that much later."""
    return _usual_lateness(present) + max(ceil(present.config.schedule.period_days) - WEEK.days, 0)


def _usual_lateness(present: Present) -> int:
    """The days by which the feed runs late without being overdue. A doubt can neither arise nor end sooner."""
    feed = present.history.feed
    if feed is None:
        return 0
    late = (present.config.schedule.day_of(feed.at) - DAY - feed.furthest).days
    return min(late, present.config.labels.overdue_days)


def _blind(present: Present) -> Judgement:
    since = _blind_since(present)
    if since is None:
        return Judgement("ok", fact("blind.sound"))
    limit = since + DAY * present.config.labels.blind_days
    if present.today >= limit:
        return Judgement("firing", fact("blind", since=since))
    if present.config.triggers.get(BLIND.code) == "review":
        return Judgement("pending", fact("blind", since=since))
    return Judgement("pending", fact("blind.warning", since=since, limit=limit))


def _trusted_labels(incident: Incident, present: Present) -> Evidence:
    since = _blind_since(present)
    if since:
        return Evidence(False, fact("blind", since=since))
    fresh = [card for card in present.history.scorecards.values() if not card.doubt and card.at >= incident.at]
    if not fresh:
        return Evidence(False, fact("blind.nothing_new"))
    return Evidence(True, fact("blind.trusted", batch_date=max(card.batch_date for card in fresh)))


_BLIND = "Labels have been overdue or in doubt since {since}, so nothing shows whether the model works."

BLIND: Trigger = Trigger(
    code="blind",
    title="No trusted labels",
    meaning="Labels have been overdue or in doubt for `labels.blind_days`. A warning comes on the first day, "
    "and again each week.",
    advice="Have the label feed repaired, run `churnwatch evaluate`, then resume if it has paused.",
    first_command="evaluate",
    guide="`churnwatch evaluate` says what is wrong with the feed, and whether it can be accepted as it is.",
    judge=_blind,
    settings=("pause", "review"),
    resuming=Resuming(
        fault="labels",
        needs="Trusted labels, newer than the incident, for the newest batch whose labels are due.",
        evidence=_trusted_labels,
        until_met=lambda _incident, _present: Command("evaluate"),
    ),
    remind_days=7,
    sentences={
        "blind": _BLIND,
        "blind.warning": _BLIND + " Contact pauses on {limit} unless trusted labels arrive.",
        "blind.sound": "The newest labels that are due are trusted.",
        "blind.nothing_new": "No batch has been scored on trusted labels since it opened.",
        "blind.trusted": "The labels of {batch_date} are trusted.",
    },
)
