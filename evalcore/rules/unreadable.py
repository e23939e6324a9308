"""The sentences that say where a cell stands in its source, and why it is unreadable.

They are declared here because two layers need them. In a batch, an unreadable cell is a recorded fact, which
`reports.text.sentences` words. In a log it stops the run, and the reader words its own error with `for_error`.
"""

from evalcore.rules.records.facts import Fact

SENTENCES = {
    "origin.query": "the {section} query",
    "place.line": "line {number} of {origin}",
    "place.row": "row {number} of {origin}",
    "unreadable": "The first is at {place}. {cause}",
    "unreadable.mangled_id": "A spreadsheet or a float column has turned the id into an error or a number like "
    "1.23457E+11 or 12,345. Export the ids as text, without opening the file in a spreadsheet.",
    "unreadable.slipped_id": "It looks like the row's own id or another customer's. Look for shifted columns.",
    "unreadable.category_error": "It is a spreadsheet error, such as #REF!. Mend the formula.",
    "unreadable.all_blank": "Every cell is blank, as formulas are until a spreadsheet program has calculated and saved "
    "them. Write the values; to list nobody, write no.",
    "unreadable.not_yes_or_no": "Write yes or no, true or false, 1 or 0.",
    "unreadable.point": 'It has a point, but {section}.decimal is ",". Correct that key, or use one decimal mark '
    "throughout.",
    "unreadable.comma": 'It has a comma. Set {section}.decimal to "," if that is the decimal mark.',
    "unreadable.comma_or_thousands": 'It has a comma. Set {section}.decimal to "," if that is the decimal mark, '
    'or to "." if it sets off thousands.',
    "unreadable.number_error": "It is a spreadsheet error, such as #DIV/0!. Mend the formula, or leave the cell empty.",
    "unreadable.not_a_number": "It is not a number. Write one without words or units. A feature may be left empty.",
    "unreadable.swapped_date": "Its day and month look swapped: every date cell or year-first date has a day of 12 or "
    "less and every other date a later one, as when a spreadsheet reads dates in the other order. Export them again as "
    "CSV, without opening the file in a spreadsheet. If all are right, write them all in one form.",
    "unreadable.other_date_form": "It is neither a year-first date nor in the form {date_format!r}. "
    "Correct the cell, or {section}.date_format.",
    "unreadable.ambiguous_date": "Its day and month could be either way round. "
    'Set {section}.date_format to "{day_first}" or "{month_first}".',
    "unreadable.number_as_date": "It is a bare number, such as a spreadsheet's day count. "
    "Export it as in 2026-09-30 14:05.",
    "unreadable.unix_time": 'It is a bare number. If that is Unix time, set {section}.time_unit = "{unit}".',
    "unreadable.rounded_time": "A spreadsheet has rounded it to a number like 1.76858E+09. Export it again, without "
    "opening the file in a spreadsheet.",
    "unreadable.other_time_unit": "In the unit that {section}.time_unit declares, it is no time from 1971 to 2998. "
    'Set that to "s" for numbers of 10 digits, or "ms" for 13.',
    "unreadable.other_zone": "The clocks of {zone} did not go by {letters} at that time. Set {section}.timezone to the "
    "zone that is meant, or export the times with an offset such as -06:00.",
    "unreadable.not_a_date": "It is not a real date written year first, as in 2026-09-30 14:05. "
    'Correct it, or set {section}.date_format, as in "%d %b %Y".',
}


def for_error(subject: Fact | str) -> str:
    """One of these facts in words, to quote in an error's message. Text stays as it is."""
    if isinstance(subject, str):
        return subject
    values = {name: for_error(value) if isinstance(value, Fact) else value for name, value in subject.values.items()}
    return SENTENCES[subject.code].format_map(values)
