"""The sentences of the sources."""

PHRASES: dict[str, str] = {}
