"""Words what a target has missed as one message, so that it is neither flooded nor told old news as if it were new."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args

from evalcore.rules.records.messages import Level, Notice, WordedMessage

_LATE_AFTER = timedelta(hours=1)
_REST = "Anything left out is in `churnwatch history`."


def as_one(waiting: Sequence[WordedMessage], now: datetime, room: int) -> WordedMessage:
    """The `waiting` messages, given oldest first, as one with the gravest one's level.

    Repeats, such as reminders, are counted. Where `room` characters are too few, the oldest messages shrink to their
    titles, and then to a count.
    """
    newest = waiting[-1]
    if len(waiting) > 1:
        return WordedMessage(
            at=newest.at,
            title=f"{newest.title} (and {len(waiting) - 1} earlier)",
            body=_joined_body(waiting, room),
            level=min((message.level for message in waiting), key=get_args(Level).index),
            notices=latest_notices(waiting),
        )
    if now - newest.at > _LATE_AFTER:
        return replace(newest, body=f"Delayed since {_time(newest)}.\n{newest.body}")
    return newest


def latest_notices(messages: Sequence[WordedMessage]) -> tuple[Notice, ...]:
    """The newest notice about each matter, in `messages` that are oldest first."""
    latest = {notice.key: notice for message in messages for notice in message.notices}
    return tuple(latest.values())


def _joined_body(waiting: Sequence[WordedMessage], room: int) -> str:
    by_text: dict[tuple[str, str], list[WordedMessage]] = {}
    for message in reversed(waiting):
        by_text.setdefault((message.title, message.body), []).append(message)
    groups = list(by_text.values())  # of identical messages, the newest first
    opening = f"{len(waiting)} messages were waiting. The newest is first."
    paragraphs = [f"{_title_line(group)}\n{group[0].body.strip()}" for group in groups]
    closing = ""

    def body() -> str:
        return "\n\n".join([opening, *paragraphs, closing]).strip()

    for position in reversed(range(1, len(groups))):
        if len(body()) > room:
            paragraphs[position] = _title_line(groups[position])
            closing = _REST
    while len(paragraphs) > 1 and len(body()) > room:
        paragraphs.pop()
        left_out = sum(len(group) for group in groups[len(paragraphs) :])
        closing = f"And {left_out} older. {_REST}"
    return body()


def _title_line(group: Sequence[WordedMessage]) -> str:
    newest, oldest = group[0], group[-1]
    line = f"[{_time(newest)}] {newest.title}"
    if len(group) > 1:
        line += f" ({len(group)} times since {_time(oldest)})"
    return line


def _time(message: WordedMessage) -> str:
    return f"{message.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
