"""The sentences of the analyses."""

PHRASES: dict[str, str] = {}
