"""The live pages: the stored pages' templates, filled from the ledger at each request. They never show an id."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from evalcore.errors import ChurnwatchError
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report_pages import Site
from evalcore.jobs.publish.status import status
from evalcore.reports.pages import names
from evalcore.reports.pages.rendering import Drawings, Frame, Visit, render
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline, of_gate
from evalcore.reports.text.words import moment
from evalcore.rules.records.history import Journal

from .access import Caller, access_of, bearer_of, unauthorised
from .turns import Turn

router = APIRouter()  # mounted under each programme's key, and at the top for a console that has only one


@dataclass(frozen=True)
class Row:
    """One programme in the overview."""

    key: str
    headline: Headline
    why: str


@dataclass(frozen=True)
class Overview:
    """The programmes that a visitor's tokens open."""

    rows: list[Row]
    form_key: str


def visitor(request: Request) -> Caller:
    """The caller of a page of the programme that the address names, or of the only one."""
    access = access_of(request)
    key = request.path_params.get("programme") or next(iter(access.programmes))
    return access.visitor(request, key)


Visitor = Annotated[Caller, Depends(visitor)]


async def to_index(request: Request, programme: str) -> RedirectResponse:
    """Adds the slash that a programme's address needs, since its pages link to each other by name alone."""
    if programme not in access_of(request).programmes:
        raise HTTPException(404, "There is no such page.")
    return RedirectResponse(f"/{quote(programme)}/")


@router.get("/")
def index(request: Request, caller: Visitor, turn: Turn) -> HTMLResponse:
    """The index."""
    return page(request, names.INDEX.removesuffix(".html"), caller=caller, _turn=turn)


@router.get("/{name}.html")
def page(request: Request, name: str, caller: Visitor, _turn: Turn) -> HTMLResponse:
    """Any page that the store has, but for Evidently's, which needs JavaScript."""
    now, charts = access_of(request).clock(), request.app.state.charts
    with caller.served.opened() as programme:
        site = Site(programme, now, always_mask=True)
        wanted = next((page for page in site.pages(drilldowns=()) if page.name == f"{name}.html"), None)
        if wanted is None:
            raise HTTPException(404, "This programme has no such page.")
        view = wanted.view_of(wanted.content())
    # Only drawings are kept between requests, each under the digest of all that it shows.
    drawings = Drawings(charts.get((caller.served.key, name), {}))
    frame = frame_of(request, caller, programme, history=site.history, now=now)
    html = render(wanted.template, view, frame, now=now, drawings=drawings)
    charts[caller.served.key, name] = drawings.used
    return HTMLResponse(html)


def _visits(request: Request) -> dict[str, Caller | None]:
    """The caller in each programme that their tokens open. None where its store cannot be read."""
    access = access_of(request)
    if bearer_of(request):
        caller = access.program(request)
        return {caller.served.key: caller}
    session = access.session(request)
    visits: dict[str, Caller | None] = {}
    for key in sorted(session.digests if session else ()):
        try:
            visits[key] = access.visitor(request, key)
        except HTTPException as refusal:
            if refusal.status_code == 503:
                visits[key] = None
    if not visits:
        raise unauthorised("")
    return visits


def overview(
    request: Request, visits: Annotated[dict[str, Caller | None], Depends(_visits)], _turn: Turn
) -> HTMLResponse:
    """The state of contact in each programme that the visitor's tokens open."""
    access = access_of(request)
    rows = [_row(key, caller, access.clock()) for key, caller in visits.items()]
    session = access.session(request)
    return plain_page(request, "console_overview.html", Overview(rows, session.form_key if session else ""))


def frame_of(request: Request, caller: Caller, programme: Programme, *, history: Journal, now: datetime) -> Frame:
    """The frame of a programme's page, with who is looking."""
    visit = Visit(
        programme=programme.name,
        name=caller.token.name,
        role=caller.token.role,
        form_key=caller.session.form_key if caller.session else "",
        several=len(access_of(request).programmes) > 1,
    )
    return Frame(programme.config.zone, tuple(history.overrides(now)), visit)


def plain_page(request: Request, template: str, view: object, *, status_code: int = 200) -> HTMLResponse:
    """A page that belongs to no one programme."""
    frame = Frame(ZoneInfo("UTC"), overrides=())
    return HTMLResponse(render(template, view, frame, now=access_of(request).clock()), status_code)


def _row(key: str, caller: Caller | None, now: datetime) -> Row:
    unreadable = Headline("bad", "Cannot be read")
    if caller is None:
        return Row(key, unreadable, "No list is given out. `churnwatch status` says why.")
    try:
        with caller.served.opened() as programme:
            situation = status(programme, now)
    except ChurnwatchError as error:
        return Row(key, unreadable, str(error))
    why = " ".join(map(say, situation.reasons))
    if situation.until:
        why = f"Until {moment(situation.until, programme.config.zone)} ({programme.config.timezone})."
    return Row(key, of_gate(situation), why)
