"""The only code that calls out: messages through Apprise, and the heartbeat. No URL is ever logged or stored."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from evalcore.config import Notify
from evalcore.digest import digest
from evalcore.rules.records.messages import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 45.0  # for all targets together, as they are called side by side


@dataclass(frozen=True)
class Target:
    key: str  # the digest of its URL, by which the ledger knows it
    label: str  # how a log names it
    service: "NotifyBase" = field(repr=False)

    @property
    def room(self) -> int:
        """The characters of a body that the service takes."""
        return int(self.service.body_maxlen)


def urls_of(settings: Notify) -> list[str]:
    return os.environ.get(settings.urls_env, "").split()


def targets(settings: Notify) -> list[Target]:
    """One for each distinct URL in the environment. A URL that Apprise cannot use is logged by its position."""
    urls = urls_of(settings)
    if not urls:
        return []
    import apprise

    _mute_libraries()
    # With no time limit of its own Apprise stays in our thread, so a hung call cannot hold up the exit.
    asset = apprise.AppriseAsset(image_url_mask="", image_url_logo="", async_mode=False, service_timeout=0)
    found = []
    for url in dict.fromkeys(urls):
        place = f"URL {urls.index(url) + 1} of {settings.urls_env}"
        service = apprise.Apprise.instantiate(url, asset=asset)
        if service is None:
            log.warning("%s is not one that Apprise can use, so it gets no message. See docs/messages.md.", place)
            continue
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE  # or an overlong message is refused for ever
        found.append(Target(digest(url), f"{place} ({service.service_name})", service))
    return found


def send(parcels: Sequence[tuple[Target, Message]]) -> list[bool]:
    """Whether each message was accepted by its target."""
    return _side_by_side([partial(_send, target, message) for target, message in parcels])


def ping(settings: Notify) -> None:
    """Calls the heartbeat URL, if there is one."""
    url = os.environ.get(settings.heartbeat_env, "").strip()
    if url and not _side_by_side([partial(_get, url)])[0]:
        log.warning("The heartbeat failed. Check that %s is an http(s) URL that answers GET.", settings.heartbeat_env)


def _send(target: Target, message: Message) -> bool:
    import apprise

    # Declaring the format makes Apprise escape the text for services that read markup.
    sender = apprise.Apprise(target.service)
    return bool(sender.notify(message.body, message.title, message.level, body_format=apprise.NotifyFormat.TEXT))


def _get(url: str) -> bool:
    import requests

    _mute_libraries()
    with requests.get(url, timeout=10, stream=True) as response:
        return response.ok


def _mute_libraries() -> None:
    """Their records quote URLs, tokens and servers' replies."""
    for name in ("apprise", "urllib3"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False


def _side_by_side(calls: Sequence[Callable[[], bool]]) -> list[bool]:
    """A call that raises or outlasts our patience has failed. Its error is dropped, as it may quote the URL."""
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
