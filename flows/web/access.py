"""Who is asking: tokens, browser sessions and roles. A token is looked up in its store at every request."""

import logging
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cachetools import TTLCache
from fastapi import HTTPException, Request
from fastapi.security.utils import get_authorization_scheme_param
from limits import RateLimitItem, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from evalcore.errors import UsageError, quotable
from evalcore.jobs.admin.tokens import digest_of, valid_token
from evalcore.jobs.programme import Programme
from evalcore.store.tokens import Role, Token

from .programmes import Served

log = logging.getLogger(__name__)

SESSION_LENGTH = timedelta(hours=12)
FAILED_SIGN_INS = RateLimitItemPerMinute(10, namespace="form")
FAILED_BEARERS = RateLimitItemPerMinute(100, namespace="bearer")
_MOST_SESSIONS = 10_000
_NOT_VALID = "That token is wrong, revoked or expired."
_UNREADABLE = "The store or the config cannot be read, so no list is given out. `churnwatch status` says why."


@dataclass(frozen=True)
class Session:
    """A browser that has signed in. Its cookie is a random name for this, and holds nothing else."""

    digests: dict[str, str]  # of its tokens, by programme key
    form_key: str = field(default_factory=secrets.token_urlsafe)


@dataclass(frozen=True)
class Caller:
    """The holder of a valid token, and the programme that it opens."""

    token: Token
    served: Served
    programme: Programme  # as `Served.for_gate` gave it for this request
    session: Session | None = None  # None for a program

    def require(self, role: Role) -> None:
        """Answers 403 to any other role. No role includes another."""
        if self.token.role != role:
            raise HTTPException(403, f"This needs a token with the role {role}. Yours has the role {self.token.role}.")


class Access:
    """Admits callers to the programmes of one console. Each refusal is an `HTTPException`."""

    def __init__(self, programmes: Sequence[Served], clock: Callable[[], datetime]) -> None:
        self.programmes = {served.key: served for served in programmes}
        if len(self.programmes) < len(programmes):
            raise UsageError("Two of these configs have the same `name`. Give each programme its own.")
        self.clock = clock
        self._sessions: TTLCache[str, Session, datetime] = TTLCache(_MOST_SESSIONS, SESSION_LENGTH, timer=clock)
        self._sessions_lock = threading.Lock()
        self._failures = MovingWindowRateLimiter(MemoryStorage())

    def program(self, request: Request) -> Caller:
        """The caller whose token is in the Authorization header."""
        secret = bearer_of(request)
        if not secret:
            raise unauthorised("Send a token, as `Authorization: Bearer TOKEN`.")
        caller = self._holder(digest_of(secret))
        if caller is None:
            self._count_failure(request, FAILED_BEARERS)
            raise unauthorised(_NOT_VALID)
        return caller

    def visitor(self, request: Request, key: str) -> Caller:
        """The caller of a page of the programme with this key: a browser that has signed in to it, or a program."""
        if bearer_of(request):
            caller = self.program(request)
            if caller.served.key != key:
                raise HTTPException(403, "That token is for another programme.")
            return caller
        session = self.session(request)
        if session is None:
            raise unauthorised("")
        if key not in session.digests:
            raise unauthorised("You are signed in to another programme. This address needs a token of its own.")
        signed_in = self._admitted(self.programmes[key], session.digests[key], session)
        if signed_in is None:
            raise unauthorised("Your token has been revoked, or has expired.")
        return signed_in

    def sign_in(self, request: Request, secret: str) -> str:
        """The name of a new session, which has this token beside those of the browser's last session."""
        digest = digest_of(secret.strip())
        caller = self._holder(digest)
        if caller is None:
            self._count_failure(request, FAILED_SIGN_INS)
            log.warning("A sign-in from %r failed.", _address(request))
            raise unauthorised(_NOT_VALID)
        earlier = self.sign_out(request)
        digests = {**(earlier.digests if earlier else {}), caller.served.key: digest}
        name = secrets.token_urlsafe()
        with self._sessions_lock:
            self._sessions[name] = Session(digests)
        return name

    def sign_out(self, request: Request) -> Session | None:
        """Ends the request's session, and returns it."""
        with self._sessions_lock:
            return self._sessions.pop(request.cookies.get(cookie_name(request), ""), None)

    def session(self, request: Request) -> Session | None:
        """The session that the request's cookie names, unless it has ended."""
        with self._sessions_lock:
            return self._sessions.get(request.cookies.get(cookie_name(request), ""))

    def _count_failure(self, request: Request, limit: RateLimitItem) -> None:
        """Answers 429 past the limit. A valid token is never held up, since a proxy or an office shares one address."""
        if not self._failures.hit(limit, _address(request)):
            why = "That token is wrong too, and too many have come from this address. Try again in a minute."
            raise HTTPException(429, why, headers={"Retry-After": str(limit.get_expiry())})

    def _holder(self, digest: str) -> Caller | None:
        """Asks every programme. One that cannot be read matters only if no other knows the token."""
        callers, unreadable = [], None
        for served in self.programmes.values():
            try:
                callers.append(self._admitted(served, digest))
            except HTTPException as error:
                unreadable = error
        holders = [caller for caller in callers if caller]
        if len(holders) > 1:
            raise unauthorised("That token is in several stores, of which one is a copy. Make a new token.")
        if not holders and unreadable:
            raise unreadable
        return holders[0] if holders else None

    def _admitted(self, served: Served, digest: str, session: Session | None = None) -> Caller | None:
        try:
            programme = served.for_gate()
            token = valid_token(programme, self.clock(), digest)
        except Exception as error:  # the caller may be anybody, so the reason goes only to the log
            served.note_trouble(quotable(error))
            raise HTTPException(503, _UNREADABLE) from None
        served.note_trouble(None)
        return Caller(token, served, programme, session) if token else None


def access_of(request: Request) -> Access:
    """The `Access` of the console that has this request."""
    access: Access = request.app.state.access
    return access


def bearer_of(request: Request) -> str:
    """The token in the Authorization header; empty if there is none."""
    scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
    return secret if scheme.lower() == "bearer" else ""


def cookie_name(request: Request) -> str:
    """A browser sends a host's cookies to all its ports, so consoles on one host need different names."""
    return f"churnwatch-{request.url.port}" if request.url.port else "churnwatch"


def require_same_origin(request: Request) -> None:
    """Refuses a form that, by the browser's own word, was sent from another site."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        own = site in ("same-origin", "none")
    else:  # browsers send that header only over TLS or to the machine itself
        own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not own:
        raise HTTPException(403, "That form came from another site, so nothing was done.")


def require_own_form(request: Request, session: Session | None, form_key: str) -> None:
    """Refuses a form that this console did not give to this session."""
    require_same_origin(request)
    if session is None or not secrets.compare_digest(form_key.encode(), session.form_key.encode()):
        raise HTTPException(403, "That form is not from this session, so nothing was done. Open it again.")


def unauthorised(why: str) -> HTTPException:
    """The answer to a caller with no valid token."""
    return HTTPException(401, why, headers={"WWW-Authenticate": "Bearer"})


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
