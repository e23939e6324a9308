"""What a decision will do to contact, in words. A form and a command say it before the decision is made."""

from zoneinfo import ZoneInfo

from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import moment, number
from evalcore.rules.incidents.outlook import Outlook
from evalcore.rules.records.journal import Approval, Incident, Override, Resume
from evalcore.rules.triggers.catalogue import BY_CODE


def headline(outlook: Outlook) -> Headline:
    """What becomes of contact."""
    after = outlook.after
    if after.open:
        text = "Contact will stay open" if outlook.was_open else "Contact will open"
        return Headline("warn", f"{text}, by override") if after.incidents else Headline("good", text)
    if any(not opened.override for opened in after.incidents):
        return Headline("bad", "Contact will be paused" if outlook.was_open else "Contact will stay paused")
    text = "Contact will close" if outlook.was_open else "Contact will stay closed"
    if outlook.closed_until:
        text += f" until the batch of {outlook.closed_until}"
    return Headline("bad", text)


def details(outlook: Outlook, zone: ZoneInfo) -> list[str]:
    """What is recorded, and why contact comes out as it does."""
    after = outlook.after
    sentences = _recorded(outlook, zone) if outlook.decided else ["This has been done already."]
    if outlook.releases:
        sentences.append(f"The list of {after.batch} goes to the sender, and cannot be replaced afterwards.")
    if after.until:
        sentences.append(f"Contact closes by itself on {moment(after.until, zone)}.")
    for opened in after.incidents:
        incident = opened.incident
        if not opened.override and incident not in outlook.decided:
            sentences.append(f"Incident {incident.id} holds contact: {BY_CODE[incident.rule].title}.")
    sentences += [say(reason) for reason in after.reasons if reason.code != "gate.incident"]
    if outlook.was_open and not after.open:
        sentences.append("A list that the sender has already fetched is not called back.")
    return sentences


def _recorded(outlook: Outlook, zone: ZoneInfo) -> list[str]:
    sentences = []
    for entry in outlook.decided:
        if isinstance(entry, Incident):
            sentences.append(f"Incident {entry.id} opens, and holds contact until somebody resumes it.")
        elif isinstance(entry, Resume):
            sentences.append(f"Incident {entry.incident} closes.")
        elif isinstance(entry, Override) and entry.days:
            sentences.append(f"Incident {entry.incident} stays open, set aside until {moment(entry.until, zone)}.")
        elif isinstance(entry, Override):
            sentences.append(f"Incident {entry.incident} is no longer set aside.")
        elif isinstance(entry, Approval):
            threshold = number(entry.threshold, "exact")
            sentences.append(f"Only model {entry.version} may be released, at a threshold of {threshold}.")
            sentences.append(say(outlook.after.record))
    return sentences
