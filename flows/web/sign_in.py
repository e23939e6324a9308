"""A browser's way in and out."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from .access import SESSION_LENGTH, access_of, cookie_name, require_own_form, require_same_origin
from .pages import plain_page

_OWN_ADDRESS = re.compile(r"/(?!/)[^\\\x00-\x1f]*")  # a path on this host. Browsers read a backslash as a slash

router = APIRouter()


@dataclass(frozen=True)
class SignIn:
    """The sign-in page."""

    next: str  # where the visitor was going
    trouble: str


def sign_in_page(request: Request, going_to: str, refusal: HTTPException | None = None) -> HTMLResponse:
    """The form for a token, with the status and the words of the refusal that led to it."""
    view = SignIn(going_to, trouble=refusal.detail if refusal else "")
    response = plain_page(request, "console_sign_in.html", view, status_code=refusal.status_code if refusal else 200)
    if refusal and refusal.headers:
        response.headers.update(refusal.headers)
    return response


@router.get("/sign-in")
def ask_for_token(request: Request) -> Response:
    """For a visitor who wants to use another token."""
    return sign_in_page(request, "/")


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", going_to: Annotated[str, Form(alias="next")] = "/"
) -> Response:
    """Exchanges a token for a session's cookie."""
    require_same_origin(request)
    if not _OWN_ADDRESS.fullmatch(going_to):
        going_to = "/"
    try:
        session_name = access_of(request).sign_in(request, token)
    except HTTPException as refusal:
        return sign_in_page(request, going_to, refusal)
    response = RedirectResponse(going_to, 303)
    response.set_cookie(
        cookie_name(request),
        session_name,
        max_age=int(SESSION_LENGTH.total_seconds()),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",  # under "strict", a link in a message would arrive without it
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, form_key: Annotated[str, Form()] = "") -> Response:
    """Ends the session."""
    access, response = access_of(request), RedirectResponse("/", 303)
    session = access.session(request)
    if session:
        require_own_form(request, session, form_key)
        access.sign_out(request)
        response.delete_cookie(cookie_name(request))
    return response
