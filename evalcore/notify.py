"""The only code that calls out: messages through Apprise, and the heartbeat. No URL is ever logged or stored."""

import copy
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from evalcore.config.schema import Notify
from evalcore.digest import digest
from evalcore.rules.records.messages import WordedMessage

if TYPE_CHECKING:
    from apprise import NotifyBase

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 45.0  # for all targets together, as they are called side by side

# Mail and plain webhooks mention nobody, and a program may read them, so they get the text unchanged.
_VERBATIM_PLUGINS = frozenset({"NotifyEmail", "NotifyForm", "NotifyJSON", "NotifyXML", "NotifyPagerDuty"})
# How a mention starts: @name, @everyone even inside a word, <!channel>, <#room>, <at user_id=...> and <users/all>.
_MENTION_START = re.compile(r"(?<![a-z0-9])@(?=\S)|@(?=everyone|here)|<(?=[!#]|at\b|users/)", re.IGNORECASE | re.ASCII)
_ZERO_WIDTH_SPACE = "\u200b"
# These refuse a request over 20 KB. Apprise counts characters, and one can take four bytes.
_FEISHU_PLUGINS = frozenset({"NotifyFeishu", "NotifyLark"})
_FEISHU_CHARACTERS = 4500
# Mail, chat and plain webhooks. Apprise keeps adding paging services, so a summary goes only to what is named here.
_MAIL = "Email Brevo Mailgun Office365 Resend SES SMTP2Go SendGrid SendPulse SparkPost"
_CHAT = "DingTalk Discord Feishu GoogleChat Lark Matrix Mattermost RocketChat Slack Telegram WebexTeams WeComBot Zulip"
_QUIET_PLUGINS = frozenset(f"Notify{name}" for name in f"{_MAIL} {_CHAT} Workflows Form JSON XML".split())


@dataclass(frozen=True)
class Target:
    """One URL that takes messages."""

    key: str  # the digest of its URL, by which the ledger knows it
    label: str  # how a log names it
    service: "NotifyBase" = field(repr=False)

    @property
    def room(self) -> int:
        """The characters of a body that the service takes."""
        return int(self.service.body_maxlen)

    @property
    def plugin(self) -> str:
        """The name of Apprise's class for the service."""
        return type(self.service).__name__

    @property
    def keeps_alerts(self) -> bool:
        """Whether the service keeps an alert open until it is resolved. It is sent a message's notices."""
        return self.plugin == "NotifyPagerDuty"


def targets(settings: Notify) -> list[Target]:
    """One for each distinct URL in the environment. A URL that Apprise cannot use is logged by its position."""
    return _targets_in(settings.urls_env)


def summary_targets(settings: Notify) -> list[Target]:
    """The targets of the summary's own variable, or else the usual ones, without any service that could page."""
    has_own = bool(os.environ.get(settings.summary_urls_env, "").strip())
    usable = []
    for target in _targets_in(settings.summary_urls_env if has_own else settings.urls_env):
        if target.plugin in _QUIET_PLUGINS:
            usable.append(target)
        elif has_own:
            log.warning("%s is not mail, chat or a webhook, and could page somebody. It gets no summary.", target.label)
    return usable


def _targets_in(variable: str) -> list[Target]:
    urls = os.environ.get(variable, "").split()
    if not urls:
        return []
    import apprise

    _mute_libraries()
    # With no time limit of its own Apprise stays in our thread, so a hung call cannot delay the exit.
    # A redirected POST becomes an empty GET, whose 200 would count as the message being taken.
    asset = apprise.AppriseAsset(
        image_url_mask="", image_url_logo="", async_mode=False, service_timeout=0, http_redirects=False
    )
    usable = []
    for url in dict.fromkeys(urls):
        place = f"URL {urls.index(url) + 1} of {variable}"
        service = apprise.Apprise.instantiate(url, asset=asset)
        if service is None:
            log.warning("%s is not one that Apprise can use, so it gets no message. See docs/operator.md.", place)
            continue
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE  # or an overlong message is refused for ever
        if type(service).__name__ in _FEISHU_PLUGINS:
            service.body_maxlen = _FEISHU_CHARACTERS
        usable.append(Target(digest(url), f"{place} ({service.service_name})", service))
    return usable


def send(parcels: Sequence[tuple[Target, WordedMessage]]) -> list[bool]:
    """Whether each message was accepted by its target."""
    return _side_by_side([partial(_send, target, message) for target, message in parcels])


def ping(settings: Notify) -> bool:
    """Calls the heartbeat URL, if there is one. False if the call was not accepted."""
    url = os.environ.get(settings.heartbeat_env, "").strip()
    if not url:
        return True
    return _side_by_side([partial(_get, url)])[0]


def _send(target: Target, message: WordedMessage) -> bool:
    if target.keeps_alerts:
        return _send_notices(target.service, message)
    title, body = message.title, message.body
    if target.plugin not in _VERBATIM_PLUGINS:
        title, body = _without_mentions(title), _without_mentions(body)
    return _notify(target.service, title=title, body=body, level=message.level)


def _send_notices(pagerduty: "NotifyBase", message: WordedMessage) -> bool:
    """One event for each notice. Its key makes an event safe to repeat, so a partial failure is sent again whole."""
    for notice in sorted(message.notices, key=lambda notice: notice.closes):
        event: Any = copy.copy(pagerduty)
        event.dedup = notice.key
        event.action = "resolve" if notice.closes else "trigger"
        if not _notify(event, title="", body=notice.text or notice.key, level=notice.level):
            return False
    return bool(message.notices)


def _notify(service: "NotifyBase", *, title: str, body: str, level: str) -> bool:
    import apprise

    # Declaring the format makes Apprise escape the text for services that read markup.
    return bool(apprise.Apprise(service).notify(body, title, level, body_format=apprise.NotifyFormat.TEXT))


def _without_mentions(text: str) -> str:
    """The text looks the same, but a chat service finds nobody to call in it."""
    return _MENTION_START.sub(lambda start: start.group() + _ZERO_WIDTH_SPACE, text)


def _get(url: str) -> bool:
    import requests

    _mute_libraries()
    with requests.get(url, timeout=10, stream=True, allow_redirects=False) as response:
        answer = next(response.iter_content(64), b"")
    # healthchecks.io answers 200 to a ping that it ignores: "OK (not found)" or "OK (rate limited)".
    return 200 <= response.status_code < 300 and not answer.startswith(b"OK (")


def _mute_libraries() -> None:
    """Their records quote URLs, tokens and servers' replies."""
    for name in ("apprise", "urllib3"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False


def _side_by_side(calls: Sequence[Callable[[], bool]]) -> list[bool]:
    """A call that raises or outlasts PATIENCE_SECONDS has failed. Its error is dropped, as it may quote the URL."""
    results = [False] * len(calls)

    def run(position: int) -> None:
        try:
            results[position] = calls[position]()
        except Exception as error:
            log.debug("An outgoing call raised %s.", type(error).__name__)

    threads = [threading.Thread(target=run, args=(position,), daemon=True) for position in range(len(calls))]
    deadline = time.monotonic() + PATIENCE_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return list(results)
