"""The operator's forms. Each says what it will do to contact, and does it only if the programme is still as shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError
from starlette.datastructures import ImmutableMultiDict

from evalcore.errors import Refused, UsageError
from evalcore.jobs.contact import decisions
from evalcore.jobs.programme import Programme
from evalcore.reports.pages import names
from evalcore.reports.pages.rendering import render
from evalcore.reports.text import outlook as wording
from evalcore.reports.text.audit_log import Event, told
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import clipped
from evalcore.rules.incidents.outlook import stamp_of
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.models.approvals import earlier_versions, rollback_target
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, Incident, Override, Resume

from . import options
from .access import Caller, access_of, require_own_form
from .pages import Visitor, frame_of
from .turns import Turn

Values = ImmutableMultiDict[str, str]

_BATCHES_OFFERED = 12


@dataclass(frozen=True)
class Form:
    """One decision's form. What bears on the outcome is chosen first, so the outcome shown is the one confirmed."""

    page: str
    title: str
    options: type[options.Options]
    words: dict[str, str]  # the label of each text that goes into the audit trail
    needs_words: bool = True
    choice: str | None = None  # the option without which the outcome is not known
    settled: tuple[str, ...] = ()  # every option that bears on the outcome


_WHY, _WHY_IF_ANY = {"reason": "Why"}, {"reason": "Why (optional)"}
FORMS = (
    Form("pause.html", "Pause contact", options.Pause, words=_WHY),
    Form(
        "resume.html",
        "Resume",
        options.Resume,
        words={"cause": "What went wrong", "fix": "What was done about it"},
        settled=("incident",),
    ),
    Form("override.html", "Override", options.Override, words=_WHY, choice="days", settled=("incident", "days")),
    Form(
        "approve.html",
        "Approve a model",
        options.Approve,
        words=_WHY_IF_ANY,
        needs_words=False,
        choice="version",
        settled=("version", "threshold", "reference"),
    ),
    Form(
        "rollback.html",
        "Roll back",
        options.Rollback,
        words=_WHY_IF_ANY,
        needs_words=False,
        choice="to",
        settled=("to",),
    ),
)


@dataclass(frozen=True)
class FormView:
    """All that a form's page shows."""

    form: Form
    title: str
    values: Values
    situation: Situation
    incident: Incident | None
    batches: list[Check]  # the newest ones that can be a reference
    earlier_versions: list[str]  # the usual one to roll back to comes first
    longest_override: int
    hidden: list[tuple[str, str]]
    outcome: Headline | None = None  # None until it is known, and where there is nothing to confirm
    details: tuple[str, ...] = ()
    trouble: str = ""
    latest: Event | None = None  # a person's newest decision, where the form was stale


def _operator(caller: Visitor) -> Caller:
    caller.require("operator")
    return caller


async def _posted(request: Request) -> Values:
    async with request.form(max_files=0) as form:
        return Values([(name, str(value)) for name, value in form.multi_items()])


Operator = Annotated[Caller, Depends(_operator)]


def _showing(form: Form) -> Callable[..., Response]:
    def show(request: Request, caller: Operator, _turn: Turn) -> Response:
        chosen = [(name, value) for name, value in request.query_params.multi_items() if name in form.settled]
        with caller.served.opened() as programme:
            return _page(request, caller, programme, form=form, values=Values(chosen))

    return show


def _submitting(form: Form) -> Callable[..., Response]:
    def submit(request: Request, caller: Operator, values: Annotated[Values, Depends(_posted)]) -> Response:
        require_own_form(request, caller.session, values.get("form_key", ""))
        now = access_of(request).clock()
        with caller.served.opened() as programme:
            try:
                chosen = _options(form, values, words={name: values.get(name, "") for name in form.words})
                plan = chosen.plan(programme.config, now, caller.token.name)
                decisions.record(programme, now, plan, seen=values.get("seen", ""))
            except (UsageError, Refused) as refusal:
                return _page(request, caller, programme, form=form, values=values, refusal=refusal)
        if isinstance(chosen, options.OfIncident):
            return RedirectResponse(names.incident_page(chosen.incident), 303)
        return RedirectResponse(names.INDEX, 303)

    return submit


router = APIRouter()
for _form in FORMS:
    router.get(f"/{_form.page}")(_showing(_form))
    router.post(f"/{_form.page}")(_submitting(_form))


def _options(form: Form, values: Values, *, words: dict[str, str]) -> options.Options:
    given: dict[str, object] = {name: values[name].strip() for name in form.settled if values.get(name)}
    if "reference" in given:
        given["reference"] = values.getlist("reference")
    try:
        return form.options.model_validate(given | words)
    except ValidationError as error:
        raise UsageError(options.mistakes(error.errors())) from None


def _page(
    request: Request,
    caller: Caller,
    programme: Programme,
    *,
    form: Form,
    values: Values,
    refusal: UsageError | Refused | None = None,
) -> HTMLResponse:
    """The form as the programme stands now. After a `refusal` it says why, and keeps what was typed."""
    now, history = access_of(request).clock(), programme.history()
    view = _view(programme, now, caller=caller, history=history, form=form, values=values)
    if form.choice is None or values.get(form.choice):
        try:
            # The words are not typed yet, and no outcome depends on them.
            chosen = _options(form, values, words=dict.fromkeys(form.words, "Not given yet"))
            outlook = decisions.foresee(programme, now, chosen.plan(programme.config, now, caller.token.name), history)
        except (UsageError, Refused) as foreseen:
            refusal = refusal or foreseen
        else:
            if outlook.decided:
                details = wording.details(outlook, programme.config.zone)
                view = replace(view, outcome=wording.headline(outlook), details=tuple(details))
    status = 200
    if refusal:
        status = 409 if isinstance(refusal, Refused) else 422
        latest = _latest_decision(history) if isinstance(refusal, decisions.Stale) else None
        view = replace(view, trouble=str(refusal), latest=latest)
    frame = frame_of(request, caller, programme, history=history, now=now)
    return HTMLResponse(render("console_form.html", view, frame, now=now), status)


def _view(
    programme: Programme, now: datetime, *, caller: Caller, history: History, form: Form, values: Values
) -> FormView:
    incidents = {str(incident.id): incident for incident in history.entries(Incident)}
    incident = incidents.get(values.get("incident", ""))
    usual = rollback_target(history)
    earlier = earlier_versions(history)
    hidden = [(name, value) for name, value in values.multi_items() if name in form.settled]
    hidden.append(("seen", stamp_of(history, now, programme.config)))
    hidden.append(("form_key", caller.session.form_key if caller.session else ""))
    return FormView(
        form=form,
        title=_title(form, values, incident),
        values=values,
        situation=situation_of(history, now, programme.config),
        incident=incident,
        batches=[check for check in reversed(list(history.batches.values())) if check.scoreable][:_BATCHES_OFFERED],
        earlier_versions=sorted(earlier, key=lambda version: (version != usual, version)),
        longest_override=decisions.LONGEST_OVERRIDE_DAYS,
        hidden=hidden,
    )


def _title(form: Form, values: Values, incident: Incident | None) -> str:
    """The heading and the button. It names what has been chosen."""
    if incident:
        return f"{form.title} incident {incident.id}"
    if values.get("version"):
        return f"Approve model {clipped(values['version'])}"
    if values.get("to"):
        return f"Roll back to {clipped(values['to'])}"
    return form.title


def _latest_decision(history: History) -> Event | None:
    for entry in reversed(history.journal):
        if isinstance(entry, Incident | Resume | Override | Approval) and entry.by:
            return told(entry)
    return None
