"""Words what a target has missed as one message, so that it is neither flooded nor told old news as if it were new."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args

from evalcore.rules.records.messages import Level, Message, Notice

_PROMPT = timedelta(hours=1)
_REST = "Anything left out is in `churnwatch history`."


def folded(waiting: Sequence[Message], now: datetime, room: int) -> Message:
    """`waiting` is oldest first. The result has the newest one's id, and the gravest one's level.

    Repeats, such as reminders, are counted. Where `room` characters are too few, the oldest messages shrink to their
    titles, and then to a count.
    """
    newest = waiting[-1]
    if len(waiting) == 1:
        late = now - newest.at > _PROMPT
        return replace(newest, body=f"Delayed since {_time(newest)}.\n{newest.body}") if late else newest
    repeats: dict[tuple[str, str], list[Message]] = {}
    for message in reversed(waiting):
        repeats.setdefault((message.title, message.body), []).append(message)
    titles = [_title_line(same) for same in repeats.values()]
    parts = [f"{title}\n{body.strip()}" for title, (_, body) in zip(titles, repeats, strict=True)]
    lead, close = f"{len(waiting)} messages were waiting. The newest is first.", ""

    def text() -> str:
        return "\n\n".join([lead, *parts, close]).strip()

    for position in range(len(parts) - 1, 0, -1):
        if len(text()) > room:
            parts[position], close = titles[position], _REST
    while len(parts) > 1 and len(text()) > room:
        parts.pop()
        close = f"And {sum(map(len, list(repeats.values())[len(parts) :]))} older. {_REST}"
    level = min((message.level for message in waiting), key=get_args(Level).index)
    title = f"{newest.title} (and {len(waiting) - 1} earlier)"
    return replace(newest, title=title, body=text(), level=level, notices=latest_notices(waiting))


def latest_notices(messages: Sequence[Message]) -> tuple[Notice, ...]:
    """The last word on each matter, in `messages` that are oldest first."""
    latest = {notice.key: notice for message in messages for notice in message.notices}
    return tuple(latest.values())


def _title_line(same: Sequence[Message]) -> str:
    count = f" ({len(same)} times since {_time(same[-1])})" if len(same) > 1 else ""
    return f"[{_time(same[0])}] {same[0].title}{count}"


def _time(message: Message) -> str:
    return f"{message.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
