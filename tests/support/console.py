"""A console in this process, on a clock that a test moves."""

import html
import re

from evalcore.flows.web.app import make_app
from evalcore.flows.web.programmes import Served
from fastapi.testclient import TestClient

from evalcore.jobs.admin.tokens import create_token

ADDRESS = "http://127.0.0.1:8420"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def hidden_fields(page):
    """What the first form of a page sends without being typed."""
    form = page.text.partition("<form")[2].partition("</form>")[0]
    return {name: html.unescape(value) for name, value in re.findall(r'"hidden" name="(\w+)" value="([^"]*)"', form)}


def outcome_of(page):
    """What a form says that it will do to contact."""
    return re.sub(r"<[^>]+>", "", re.search(r"<h2>(.*?)</h2>", page.text)[1])


class Console:
    def __init__(self, *desks, **options):
        self.desk, self.now = desks[0], desks[0].at(0, hour=9)
        self.app = make_app([Served(desk.config) for desk in desks], clock=lambda: self.now, **options)
        self.client = self.browser()

    def token(self, name, role, desk=None, **options):
        with (desk or self.desk).programme as programme:
            return create_token(programme, self.now, name, role=role, **options)[1]

    def browser(self, *tokens, address=ADDRESS):
        """A client with cookies of its own, signed in with each token."""
        client = TestClient(self.app, base_url=address, follow_redirects=False)
        for token in tokens:
            assert client.post("/sign-in", data={"token": token}).status_code == 303
        return client
