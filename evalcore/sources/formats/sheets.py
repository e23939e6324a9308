"""Chooses the sheet of a workbook that holds the table, and accounts for the others."""

from collections import Counter
from dataclasses import replace

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from evalcore.errors import SourceError
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.text import as_typed
from evalcore.sources.formats.header import HEAD_ROWS, Rows, find_header, header_rank, kind_of, usual_kinds
from evalcore.sources.table import Request, locate


def head_of(sheet: CalamineSheet) -> Rows:
    return [[as_typed(cell) or "" for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]


def choose_sheet(workbook: CalamineWorkbook, request: Request) -> tuple[CalamineSheet, tuple[Fact, ...]]:
    """The declared sheet, else the one visible sheet that has the table, with a note of those passed over."""
    declared, key = request.source.sheet, f"{request.section}.sheet"
    if declared and declared not in workbook.sheet_names:
        raise SourceError(f"{request.name} has no sheet {declared!r}. Set {key} to one of {workbook.sheet_names}.")
    names = [declared] if declared else workbook.sheet_names
    sheets = {
        name: sheet for name in names if (sheet := workbook.get_sheet_by_name(name, load_merged_cells=True)).height
    }
    visible = [each.name for each in workbook.sheets_metadata if declared or each.visible == SheetVisibleEnum.Visible]
    heads = {name: head_of(sheet) for name, sheet in sheets.items() if name in visible}
    if not heads:
        raise SourceError(f"{request.name} is empty: it has not even a header. Export it again, or correct {key}.")
    chosen, *rivals = _holding_data(heads, request)
    if rivals:
        raise SourceError(
            f"Several sheets of {request.name} hold data. Set {key} to one of {[chosen, *rivals]}, "
            "or put their rows on one sheet if they all count."
        )
    others = tuple(name for name in sheets if name != chosen)
    if not others:
        return sheets[chosen], ()
    return sheets[chosen], (fact("passed_over.sheets", sheets=others, origin=request.origin, chosen=chosen),)


def _holding_data(heads: dict[str, Rows], request: Request) -> list[str]:
    """The sheets that best name the wanted columns, and those whose rows look like more of the same."""
    matches = {name: min(2, max(header_rank(row, request)[0] for row in head)) for name, head in heads.items()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1 or len(heads) == 1:
        return best
    head = heads[best[0]]
    index = find_header(head, request)
    kinds = dict(enumerate(usual_kinds(head[index + 1 :])))
    leading = locate(head[index], replace(request, wanted=request.wanted[:2], every_column=False))
    pattern = Counter(kinds.get(position, "blank") for position in leading.values())
    if len(leading) < 2 or "blank" in pattern:
        return best
    return [name for name in heads if name in best or _continues(heads[name], pattern)]


def _continues(head: Rows, pattern: Counter[str]) -> bool:
    """Whether half the rows have cells like the table's id and its time or score, under whatever header.

    Where ids are words or plain numbers, "Exported" or a count beside a date looks like a row too, so it takes a few.
    """
    rows = [row for row in head if sum(map(bool, row)) > 1]
    alike = sum(pattern <= Counter(map(kind_of, row)) for row in rows)
    return alike >= max(len(rows) / 2, 1 if "code" in pattern else 3)
