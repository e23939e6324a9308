"""The sentences of the facts that belong to no one check or trigger, as `str.format` templates by code."""

from evalcore.reports.text.phrases import analyses, messages, rules, sources

PHRASES = rules.PHRASES | sources.PHRASES | analyses.PHRASES | messages.PHRASES
