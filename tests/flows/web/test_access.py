"""Who gets in, and to what."""

import re
import shutil
from datetime import timedelta

import pytest
from evalcore.flows.web.access import FAILED_BEARERS, FAILED_SIGN_INS, SESSION_LENGTH
from evalcore.flows.web.server import Console as Server

from evalcore.errors import UsageError
from evalcore.jobs.admin.tokens import list_tokens, revoke_token
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.restored import restored
from evalcore.reports.text.sentences import say
from evalcore.store.database import claim_store, create_store
from tests.support.console import Console, bearer, hidden_fields
from tests.support.desk import Desk, steady, weekly

ROLES = ("viewer", "sender", "operator")
DECISIONS = ("pause", "resume", "override", "approve", "rollback")
# Each route, a body, and the roles that it admits. In this order, each decision can be carried out.
FOR_PROGRAMS = [
    ("GET", "/api/gate", None, {"sender"}),
    ("GET", "/api/status", None, ROLES),
    ("GET", "/metrics", None, ROLES),
    ("GET", "/openapi.json", None, ROLES),
    ("POST", "/api/pause", {"reason": "A wrong offer"}, {"operator"}),
    ("POST", "/api/override", {"incident": 1, "reason": "Nearly mended"}, {"operator"}),
    ("POST", "/api/resume", {"incident": 1, "cause": "A typo", "fix": "Mended", "yes": True}, {"operator"}),
    ("POST", "/api/approve", {"version": "v2"}, {"operator"}),
    ("POST", "/api/rollback", {}, {"operator"}),
]
PAGES = [
    *((page, ROLES) for page in ("/", "/index.html", "/churnwatch/", "/runbook.html", "/batch-2026-01-04.html")),
    *((f"/{name}.html", {"operator"}) for name in ("pause", "override", "approve", "rollback")),
    ("/churnwatch/resume.html?incident=1", {"operator"}),
]


def journal(console):
    return console.desk.programme.history().journal


def revoke(console, name):
    revoke_token(console.desk.programme, console.now, name)


def test_each_route_admits_its_roles_and_no_wrong_revoked_or_expired_token(console):
    tokens = {role: console.token(role, role) for role in ROLES}
    invalid = ["cw_wrong", ""]
    for role in ("sender", "operator"):
        invalid += [console.token(f"revoked {role}", role), console.token(f"expired {role}", role, days=1)]
        revoke(console, f"revoked {role}")
    console.now += timedelta(days=1)
    described = console.client.get("/openapi.json", headers=bearer(tokens["viewer"])).json()["paths"]
    assert {*described, "/openapi.json"} == {"/healthz", *(path for _, path, _, _ in FOR_PROGRAMS)}

    for method, path, body, roles in FOR_PROGRAMS:
        before = journal(console)
        refused = dict.fromkeys(invalid, 401) | {tokens[role]: 403 for role in ROLES if role not in roles}
        for token, status in refused.items():
            answer = console.client.request(method, path, json=body, headers=bearer(token) if token else {})
            assert (answer.status_code, "error" in answer.json()) == (status, True), path
        assert journal(console) == before
        for role in roles:
            answer = console.client.request(method, path, json=body, headers=bearer(tokens[role]))
            assert answer.status_code == 200, (path, answer.text)
        assert method == "GET" or "operator" in [
            getattr(entry, "by", None) for entry in journal(console)[len(before) :]
        ]
    assert console.client.get("/healthz").json() == {"ok": True}


def test_each_page_admits_its_roles_and_asks_anybody_else_to_sign_in(console):
    decisions.pause(console.desk.programme, console.now, by="bo", reason="A wrong offer")
    browsers = {role: console.browser(console.token(role, role)) for role in ROLES}
    strangers = [console.browser(), console.browser(console.token("gone", "operator"))]
    strangers.append(console.browser(console.token("brief", "operator", days=0.01)))
    revoke(console, "gone")
    console.now += timedelta(hours=1)
    for path, roles in PAGES:
        statuses = {role: browser.get(path).status_code for role, browser in browsers.items()}
        assert statuses == {role: 200 if role in roles else 403 for role in ROLES}, path
        for stranger in strangers:
            page = stranger.get(path)
            assert (page.status_code, hidden_fields(page)) == (401, {"next": path})
    assert ["pause.html" in browsers[role].get("/").text for role in ROLES] == [False, False, True]
    assert browsers["viewer"].get("/incident-2.html").status_code == 404


def test_a_form_from_another_site_session_or_role_does_nothing(console):
    token = console.token("ana", "operator")
    ana, again, viewer = console.browser(token), console.browser(token), console.browser(console.token("vi", "viewer"))
    form = hidden_fields(ana.get("/pause.html")) | {"reason": "A wrong offer"}
    viewers_key = hidden_fields(viewer.get("/runbook.html"))["form_key"]
    before = journal(console)
    for path in (f"/{name}.html" for name in DECISIONS):
        assert ana.post(path, data=form, headers={"Origin": "https://other.example"}).status_code == 403
        assert ana.post(path, data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
        assert ana.post(path, data=form | {"form_key": ""}).status_code == 403
        assert again.post(path, data=form).status_code == 403
        assert viewer.post(path, data=form | {"form_key": viewers_key}).status_code == 403
        assert console.browser().post(path, data=form).status_code == 401
    assert ana.post("/api/pause", json={}).status_code == 401
    assert ana.post("/sign-in", data={"token": token}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert ana.post("/sign-out").status_code == 403
    assert journal(console) == before
    assert ana.post("/pause.html", data=form, headers={"Origin": "http://127.0.0.1:8420"}).status_code == 303


def test_a_session_is_a_guarded_cookie_that_ends_in_time_and_on_signing_out(console):
    token = console.token("ana", "operator")
    for address, secure in [("http://127.0.0.1:8420", False), ("https://localhost", True)]:
        cookie = console.browser(address=address).post("/sign-in", data={"token": token}).headers["set-cookie"]
        assert {"HttpOnly", "SameSite=lax", "Max-Age=43200"} <= set(cookie.split("; "))
        assert ("; Secure" in cookie) == secure and token not in cookie
    leaving, staying, copy = console.browser(token), console.browser(token), console.browser()
    copy.cookies.update(leaving.cookies)
    assert copy.get("/").status_code == 200
    leaving.post("/sign-out", data=hidden_fields(leaving.get("/runbook.html")))
    assert (copy.get("/").status_code, staying.get("/").status_code) == (401, 200)
    console.now += SESSION_LENGTH
    assert staying.get("/").status_code == 401


def test_signing_in_leads_only_to_this_console(console):
    token = console.token("ana", "viewer")
    for asked in ("/incident-1.html", "//other.example", "/\\other.example", "https://other.example", "/\t/x"):
        answer = console.browser().post("/sign-in", data={"token": token, "next": asked})
        assert answer.headers["location"] == (asked if "incident" in asked else "/")


def test_wrong_tokens_are_limited_but_lock_out_nobody_with_a_valid_one(console, caplog):
    token = console.token("dialler", "sender")
    signed_in, client = console.browser(token), console.client
    forms = [client.post("/sign-in", data={"token": "cw_wrong"}) for _ in range(FAILED_SIGN_INS.amount + 1)]
    headers = [client.get("/api/gate", headers=bearer("cw_wrong")) for _ in range(FAILED_BEARERS.amount + 1)]
    for answers in (forms, headers):
        assert ({answer.status_code for answer in answers[:-1]}, answers[-1].status_code) == ({401}, 429)
    assert client.get("/api/gate", headers=bearer(token)).status_code == signed_in.get("/").status_code == 200
    assert console.browser(token).get("/").status_code == 200
    assert "cw_wrong" not in caplog.text + forms[0].text


def test_an_unknown_host_and_a_large_body_are_refused_and_no_answer_may_be_kept_or_run_a_script(console):
    ana = bearer(console.token("ana", "operator"))
    answers = [
        console.client.get("/api/status", headers=ana | {"Host": "other.example"}),
        console.client.post("/api/pause", headers=ana, json={"reason": "x" * 70_000}),
        console.client.post("/sign-in", data={"token": "x" * 70_000}),
        console.client.post("/api/pause", headers={"Content-Type": "application/json"}, content="{"),
        console.client.post("/api/pause", headers={"Content-Type": "application/json"}, content=b'"\xe9"'),
        console.client.post("/api/pause", headers=ana | {"Content-Type": "application/json"}, content=b'"\xe9"'),
        console.client.get("/", headers=ana),
        console.client.head("/healthz", headers={"Host": "[::1]:8420"}),
    ]
    assert [answer.status_code for answer in answers] == [400, 413, 413, 401, 401, 422, 200, 200]
    for answer in answers:
        assert answer.headers["cache-control"] == "no-store"
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "script" not in policy


def test_an_unexpected_error_is_answered_and_logged_without_its_words(console, monkeypatch, caplog):
    monkeypatch.setattr("evalcore.flows.web.api.read_gate", lambda *_: {}["customer-17"])
    answer = console.client.get("/api/gate", headers=bearer(console.token("dialler", "sender")))
    assert (answer.status_code, answer.json()["open"]) == (500, False)
    assert "KeyError" in caplog.text and "customer-17" not in caplog.text + answer.text


def test_only_the_gate_gives_ids_even_where_stored_pages_show_them(desk, no_charts):
    desk.set(reports={"mask_ids": False}, features={"numeric": ["phone", "age"]}, contact={"columns": ["phone"]})
    desk.backfill(weekly([0.5], phone=range(2000), age=range(2000)))
    ids = [sample.customer_id for sample in desk.show(0).errors if len(sample.customer_id) > 4]
    console = Console(desk)
    console.now = desk.at(6)
    page = console.client.get("/batch-2026-01-04.html", headers=bearer(console.token("ana", "operator")))
    assert ids and "•••" in page.text and not [customer for customer in ids if f">{customer}<" in page.text]
    assert re.search(r"age \d", page.text) and not re.search(r"phone \d", page.text)


def test_a_token_is_stored_as_a_digest_under_a_name_that_only_one_valid_token_has(database, console):
    first = console.token("ana", "viewer")
    for name, days in [("ana", None), ("NAME", None), (" ", None), ("churnwatch", None), ("bo", 0)]:
        with pytest.raises(UsageError):
            console.token(name, "operator", days=days)
    with pytest.raises(UsageError) as refusal:
        revoke(console, first)
    revoke(console, "ana")
    second = console.token("ana", "operator")
    assert [token.state(console.now) for token in list_tokens(console.desk.programme)] == ["revoked", "valid"]
    assert [console.client.get("/metrics", headers=bearer(token)).status_code for token in (first, second)] == [
        401,
        200,
    ]
    with console.desk.programme as programme, programme.store.reading() as connection:
        stored = repr(connection.exec_driver_sql("SELECT * FROM tokens").all())
    assert first[3:] not in stored + str(refusal.value) and second[3:] not in stored


def test_a_restore_brings_back_no_revoked_token_and_its_later_steps_keep_the_new_ones(console, caplog):
    desk, token = console.desk, console.token("gone", "operator")
    browser, ledger = console.browser(token), desk.folder / "state/ledger.sqlite"
    backup = ledger.read_bytes()
    revoke(console, "gone")
    ledger.write_bytes(backup)
    restored(desk.programme, console.now, by="bo")
    assert console.client.get("/api/status", headers=bearer(token)).status_code == browser.get("/").status_code == 401
    assert "revoked now: gone" in caplog.text
    new = console.token("ana", "operator")
    restored(desk.programme, console.now, by="bo", waiver="Nothing was sent")
    assert console.client.get("/api/status", headers=bearer(new)).status_code == 200


def test_a_token_opens_only_its_own_programme_and_the_overview_shows_only_those(
    tmp_path, no_pages, no_charts, database
):
    desks = []
    for name in ("retail", "移动"):
        (tmp_path / name).mkdir()
        desks.append(Desk(tmp_path / name, store=False).set(name=name))
        create_store(desks[-1].config)
    desks[0].check(0, steady(0, rows=400))
    console = Console(*desks)
    retail, mobile = (console.token("dialler", "sender", desk) for desk in desks)
    with console.client as client:
        assert [client.get("/api/gate", headers=bearer(token)).status_code for token in (retail, mobile)] == [200, 409]
        assert client.get("/移动/index.html", headers=bearer(retail)).status_code == 403
        one, both = console.browser(retail), console.browser(retail, mobile)
        assert [browser.get("/移动/index.html").status_code for browser in (one, both)] == [401, 200]
        assert both.get("/移动", follow_redirects=True).url.path == "/移动/"
        assert ["移动" in browser.get("/").text for browser in (client, one, both)] == [False, False, True]
        desks[1].config.file.write_text("broken")
        assert [client.get("/api/gate", headers=bearer(token)).status_code for token in (retail, mobile)] == [200, 503]
        assert "Contact is open" in both.get("/").text and "Cannot be read" in both.get("/").text


def test_a_token_that_a_copied_store_also_has_opens_neither(console, tmp_path_factory):
    token, folder = console.token("dialler", "sender"), tmp_path_factory.mktemp("copy")
    shutil.copytree(console.desk.folder, folder, dirs_exist_ok=True)
    console.desk.config.file.rename(console.desk.folder / "away")
    copy = Desk(folder, store=False).set(name="copy")
    claim_store(copy.config, "churnwatch")
    console.desk.set()
    assert Console(console.desk, copy).client.get("/api/gate", headers=bearer(token)).status_code == 401


@pytest.mark.parametrize("name", ["churn.example.com:8443", "https://churn.example.com", "*.example.com", "::1", ""])
def test_an_allowed_host_that_no_request_could_match_is_refused_at_the_start(name):
    with pytest.raises(UsageError, match="--allow-host"):
        Server([], host="127.0.0.1", port=0, allowed_hosts=[name])


def test_a_contact_column_that_is_also_a_feature_is_quoted_in_no_finding(desk, no_charts):
    desk.set(features={"categorical": ["email"]}, contact={"columns": ["email"]})
    for week in range(2):
        desk.check(week, steady(week, rows=250).assign(email=[f"{week}.{n}@mail.test" for n in range(250)]))
    check = desk.programme.history().checks[-1]
    (finding,) = (finding for finding in check.findings if finding.code == "new_category")
    assert "250 of 250" in say(finding.message) and "@mail.test" not in repr(check)
