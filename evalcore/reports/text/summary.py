"""The three answers in words: their questions, and the ten lines of the summary."""

from datetime import datetime
from zoneinfo import ZoneInfo

from evalcore.reports.text.sentences import say
from evalcore.reports.text.words import clipped, moment, printable
from evalcore.rules.records.answers import Answer, Answers
from evalcore.rules.triggers.catalogue import BY_CODE

CONTACT_QUESTION = "Is contact on?"
MODEL_QUESTION = "Is the model getting worse?"
MONEY_QUESTION = "Is the programme paying?"

_LONGEST_DETAIL = 400  # a person's reason for a pause can be of any length


def details_of(answer: Answer) -> str:
    """What an answer rests on, as one paragraph."""
    return " ".join(clipped(detail, _LONGEST_DETAIL) for detail in answer.details)


def summary_lines(answers: Answers, *, name: str, at: datetime, zone: ZoneInfo, owner: str, report: str) -> list[str]:
    """The summary. Its first line serves as a message's title, and `report` is the address of the index."""
    others = "; ".join(BY_CODE[rule].title for rule in answers.others) or "Nothing"
    lines = [
        f"Summary of {name}, as of {moment(at, zone)} ({zone.key})",
        f"{CONTACT_QUESTION} {say(answers.contact.headline)}.",
        f"  {details_of(answers.contact)}",
        f"{MODEL_QUESTION} {say(answers.model.headline)} ({answers.model.state}).",
        f"  {details_of(answers.model)}",
        f"{MONEY_QUESTION} {say(answers.money.headline)} ({answers.money.state}).",
        f"  {details_of(answers.money)}",
        f"What else needs a look: {others}.",
        f"Owner: {owner}",
        f"Report: {report}",
    ]
    return [printable(line) for line in lines]
