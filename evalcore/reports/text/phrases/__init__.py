"""The sentences of the facts that belong to no one check or trigger, as `str.format` templates by code."""

from evalcore.reports.text.phrases import answers, compare, contact, effect, messages, replay, rules, sources, threshold

_SUBJECTS = (answers, compare, contact, effect, messages, replay, rules, sources, threshold)
PHRASES: dict[str, str] = {code: template for subject in _SUBJECTS for code, template in subject.PHRASES.items()}
