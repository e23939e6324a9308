"""The routes for programs. They take a token in a header and never a cookie, so no other site can call them."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.gate import gate_document, read_gate
from evalcore.jobs.publish.prometheus import prometheus_text
from evalcore.jobs.publish.status import unheard_messages
from evalcore.reports.text.sentences import worded
from evalcore.rules.incidents.outlook import stamp_of
from evalcore.rules.incidents.status import situation_of
from evalcore.store.codec import encode

from ..cli import documents
from . import options
from .access import Caller, access_of
from .turns import Turn

GATE = "/api/gate"
_PROMETHEUS_TEXT = "text/plain; version=0.0.4"


class Refusal(BaseModel):
    """Why a request was not carried out."""

    error: str


class GateAnswer(BaseModel):
    """The JSON of `churnwatch gate`."""

    open: bool
    batch: date = Field(description="The current batch date.")
    reasons: list[str] = Field(description="Why contact is closed.")
    customers: list[str] = Field(description="The ids to contact, best first. Empty while contact is closed.")
    rows: list[dict[str, Any]] = Field(description="For each of them, `customer_id` and the `contact.columns`.")
    withheld: int = Field(description="Listed customers who are past the cap or inside the cooldown as they are now.")
    withdrawn: int = Field(description="Listed customers who have left or been excluded since the check.")


class StatusAnswer(BaseModel, extra="allow"):
    """The JSON of `churnwatch status`. docs/reference.md has the other fields."""

    open: bool
    batch: date
    reasons: list[str]
    incidents: list[dict[str, Any]] = Field(description="The open ones, each with its `id`.")


def _refusals(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": meaning} for status, meaning in meanings.items()}


_ANY = _refusals({401: "No valid token", 429: "Too many wrong tokens", 503: "The store or the config cannot be read"})
_ONE_ROLE = _refusals({403: "The token has another role"})
_DECISION = _ONE_ROLE | _refusals({409: "Refused as things stand", 422: "A wrong or missing option"})
_BEARER = HTTPBearer(auto_error=False, description="From `churnwatch token create`. It also says which programme.")


def anyone(request: Request) -> Caller:
    """The holder of any valid token."""
    return access_of(request).program(request)


def sender(request: Request) -> Caller:
    """The holder of a sender's token."""
    caller = anyone(request)
    caller.require("sender")
    return caller


def operator(request: Request) -> Caller:
    """The holder of an operator's token."""
    caller = anyone(request)
    caller.require("operator")
    return caller


Anyone = Annotated[Caller, Depends(anyone)]
Operator = Annotated[Caller, Depends(operator)]

router = APIRouter(dependencies=[Depends(_BEARER)], responses=_ANY)  # the dependency only describes the scheme


@router.get(
    GATE,
    response_model=GateAnswer,
    response_description="Contact is open",
    responses={**_ONE_ROLE, 409: {"model": GateAnswer, "description": "Contact is closed"}},
)
def gate(request: Request) -> Response:
    """Whom to contact. Send on 200 alone. Role: sender."""
    caller = sender(request)  # as a dependency it would take a turn of its own in the pool of threads
    answer = read_gate(caller.programme, access_of(request).clock())
    return JSONResponse(gate_document(answer), 200 if answer.open else 409)


@router.get("/api/status", response_model=StatusAnswer)
def status(request: Request, caller: Anyone, _turn: Turn) -> Response:
    """Whether contact is open, why, and what to do next. It answers 200 either way. Any role."""
    now = access_of(request).clock()
    with caller.served.opened() as programme:
        history = programme.history()
    response = _json(documents.of_situation(situation_of(history, now, programme.config)))
    response.headers["Churnwatch-Seen"] = stamp_of(history, now, programme.config)
    return response


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, caller: Anyone, _turn: Turn) -> Response:
    """The Prometheus gauges. Any role."""
    with caller.served.opened() as programme:
        history = programme.history()
        situation = situation_of(history, access_of(request).clock(), programme.config)
        text = prometheus_text(history, situation, unheard_messages(programme), name=programme.name)
    return Response(text, media_type=_PROMETHEUS_TEXT)


@router.post("/api/pause", response_model=StatusAnswer, responses=_DECISION)
def pause(request: Request, caller: Operator, chosen: options.Pause | None = None) -> Response:
    """Close contact until somebody resumes it. Role: operator."""
    return _decide(request, caller, chosen or options.Pause.model_validate({}))


@router.post("/api/resume", response_model=StatusAnswer, responses=_DECISION)
def resume(request: Request, caller: Operator, chosen: options.Resume) -> Response:
    """Close an incident, if the evidence that it needs is there. Role: operator."""
    return _decide(request, caller, chosen)


@router.post("/api/override", response_model=StatusAnswer, responses=_DECISION)
def override(request: Request, caller: Operator, chosen: options.Override) -> Response:
    """Let contact go ahead for a while in spite of an open incident. Role: operator."""
    return _decide(request, caller, chosen)


@router.post("/api/approve", response_model=StatusAnswer, responses=_DECISION)
def approve(request: Request, caller: Operator, chosen: options.Approve) -> Response:
    """Make a model version the one that may be released. Role: operator."""
    return _decide(request, caller, chosen)


@router.post("/api/rollback", response_model=StatusAnswer, responses=_DECISION)
def rollback(request: Request, caller: Operator, chosen: options.Rollback | None = None) -> Response:
    """Return to an earlier model version. Role: operator."""
    return _decide(request, caller, chosen or options.Rollback.model_validate({}))


@router.get("/openapi.json", include_in_schema=False)
def description(request: Request, _caller: Anyone) -> Response:
    """The OpenAPI description of these routes."""
    return JSONResponse(request.app.openapi())


def _decide(request: Request, caller: Caller, chosen: options.Options) -> Response:
    now = access_of(request).clock()
    with caller.served.opened() as programme:
        plan = chosen.plan(programme.config, now, caller.token.name)
        return _json(documents.of_situation(decisions.record(programme, now, plan, seen=chosen.seen)))


def _json(result: object) -> Response:
    """The JSON that a command prints for `result`."""
    return Response(encode(worded(result)), media_type="application/json")
