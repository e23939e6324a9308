"""Turns each error into an answer: JSON for a program, and a page for a browser."""

import logging
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from evalcore.errors import ChurnwatchError, Refused, UsageError, quotable

from . import api
from .options import mistakes
from .pages import plain_page
from .sign_in import sign_in_page

log = logging.getLogger(__name__)

_FOR_PROGRAMS = ("/metrics", "/openapi.json", "/healthz")


@dataclass(frozen=True)
class Refusal:
    """The page that says why there is no other."""

    title: str
    text: str


def answer(request: Request, error: Exception) -> Response:
    """The response to any error. Another library's words may hold a secret or an id, so they go nowhere."""
    refusal = _as_refusal(request, error)
    path = request.url.path
    if _is_for_program(path):
        document: dict[str, object] = {"error": refusal.detail}
        if path == api.GATE:
            document |= {"open": False, "reasons": [refusal.detail], "customers": [], "rows": []}
        return JSONResponse(document, refusal.status_code, refusal.headers)
    if refusal.status_code == 401:
        return sign_in_page(request, _way_back(request), refusal)
    view = Refusal(HTTPStatus(refusal.status_code).phrase, refusal.detail)
    return plain_page(request, "console_refusal.html", view, status_code=refusal.status_code)


def _way_back(request: Request) -> str:
    """Where to go after signing in. A form that was sent leads to its programme's index."""
    path = quote(request.scope["path"])
    if request.method != "GET":
        return path.rpartition("/")[0] + "/"
    return f"{path}?{request.url.query}" if request.url.query else path


def _is_for_program(path: str) -> bool:
    return path in _FOR_PROGRAMS or (path.startswith("/api/") and not path.endswith(".html"))


def _as_refusal(request: Request, error: Exception) -> HTTPException:
    if isinstance(error, AnyHTTPException) and error.status_code == 400:  # FastAPI could not decode the body
        return _of_bad_body(request, "The body is not JSON in UTF-8.")
    if isinstance(error, AnyHTTPException):
        return HTTPException(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return _of_bad_body(request, mistakes(list(error.errors())))
    if isinstance(error, UsageError):
        return HTTPException(422, str(error))
    if isinstance(error, Refused):
        return HTTPException(409, str(error))
    if isinstance(error, ChurnwatchError):
        return HTTPException(503, str(error))
    log.error("A request failed with %s. The matching command gives the details.", quotable(error))
    return HTTPException(500, f"The console failed with {quotable(error)}. Try the matching command.")


def _of_bad_body(request: Request, mistake: str) -> HTTPException:
    if not _is_for_program(request.url.path):
        return HTTPException(422, "That form could not be read.")
    try:
        api.operator(request)  # FastAPI parses JSON before it asks who is calling
    except HTTPException as refusal:
        return refusal
    remedy = "Send the command's options as a JSON object, with `Content-Type: application/json`."
    return HTTPException(422, f"{mistake} {remedy}")
