"""The sentences of the messages."""

PHRASES: dict[str, str] = {}
