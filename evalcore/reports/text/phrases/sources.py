"""The sentences of what the readers note about a source."""

from evalcore.rules import unreadable

NOTES = {
    "passed_over.row": "Passed over 1 row {kind}, at {place}.",
    "passed_over.rows": "Passed over {count:,} rows {kind}, the first at {place}.",
    "passed_over.title": "Passed over 1 row above the header of {origin}.",
    "passed_over.titles": "Passed over {count} rows above the header of {origin}.",
    "passed_over.titles_of_files": "Passed over rows above the header in {files:,} files, such as {origin}.",
    "passed_over.footer": "Passed over a footer, at {place}.",
    "passed_over.sheets": "Passed over {sheets!r} in {origin}, and read only the sheet {chosen!r}.",
    "similar_categories": "{column} has both {first!r} and {second!r}. They count as two categories.",
}

KINDS_OF_ROW = {
    "rows.units": "of units or remarks",
    "rows.empty": "with nothing in the columns read",
    "rows.header": "repeating the header",
    "rows.totals": "of totals",
    "rows.blank_in": "with no {column}",
}

PHRASES = NOTES | KINDS_OF_ROW | unreadable.SENTENCES
