"""Stand-ins on 127.0.0.1 for the hosted services. Each refuses and answers as its documentation says."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import requests

ROUTING_KEY = "0123456789abcdef0123456789abcdef"
CHECK_ID = "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"
SLACK_TOKENS = "T0000AAAA/B0000BBBB/{token}"
DISCORD_ID = "4174216298"
GOOD, REVOKED = "g" * 24, "r" * 24


class Services:
    """`texts` has what each chat showed, `alerts` every PagerDuty alert ever opened, and `pings` the counted pings."""

    def __init__(self):
        self.texts = {"slack": [], "discord": [], "feishu": [], "mattermost": [], "rocketchat": []}
        self.alerts, self.events, self.pings, self.logins = [], [], 0, 0
        self.pagerduty_takes = float("inf")  # how many more events it accepts before it throttles
        services = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                _, service, *path = urlsplit(self.path).path.split("/")
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = getattr(services, f"_{service}")("/".join(path).strip("/"), body)
                payload = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.send_response(status)
                if status == 302:
                    self.send_header("Location", "/login")
                self.send_header("Content-Length", str(len(payload)))
                self.end_headers()
                self.wfile.write(payload)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.address = f"http://{self.host}"

    def url(self, service, token=GOOD):
        """The Apprise URL that a user would write."""
        return {
            "slack": f"slack://{SLACK_TOKENS.format(token=token)}",
            "discord": f"discord://{DISCORD_ID}/{token}",
            "feishu": f"feishu://{token}",
            "pagerduty": f"pagerduty://{ROUTING_KEY if token == GOOD else token}@apikey",
            "mattermost": f"mmost://{self.host}/mattermost/{token}",
            "rocketchat": f"rocket://{token}/{token}@{self.host}",
            "moved": f"json://{self.host}/moved",
        }[service]

    def heartbeat_url(self, check=CHECK_ID):
        return f"{self.address}/healthchecks/{check}"

    @property
    def open_alerts(self):
        return [alert for alert in self.alerts if alert["open"]]

    def _slack(self, path, body):
        if path != SLACK_TOKENS.format(token=GOOD):
            return 404, "no_service"
        attachments = json.loads(body).get("attachments")
        if not attachments:
            return 400, "no_text"
        self.texts["slack"].append(f"{attachments[0]['title']}\n{attachments[0]['text']}")
        return 200, "ok"

    def _discord(self, path, body):
        if path != f"{DISCORD_ID}/{GOOD}":
            return 401, {"message": "Invalid Webhook Token", "code": 50027}
        content = json.loads(body).get("content", "")
        if not 0 < len(content) <= 2000:
            return 400, {"message": "Invalid Form Body", "code": 50035}
        self.texts["discord"].append(content)
        return 204, ""

    def _feishu(self, path, body):
        if path != GOOD:
            return 200, {"code": 19001, "data": {}, "msg": "param invalid: incoming webhook access token invalid"}
        if len(body) > 20_000 or json.loads(body).get("msg_type") != "text":
            return 200, {"code": 9499, "data": {}, "msg": "Bad Request"}
        self.texts["feishu"].append(json.loads(body)["content"]["text"])
        return 200, {"code": 0, "data": {}, "msg": "success"}

    def _mattermost(self, _path, body):
        self.texts["mattermost"].append(json.loads(body)["text"])
        return 200, "ok"

    def _hooks(self, _path, body):
        self.texts["rocketchat"].append(json.loads(body)["text"])
        return 200, {"success": True}

    def _pagerduty(self, _path, body):
        if self.pagerduty_takes <= 0:
            return 429, ""
        self.pagerduty_takes -= 1
        event = json.loads(body)
        if not _is_valid_event(event):
            return 400, {"status": "invalid event", "message": "Event object is invalid"}
        self.events.append(event)
        key = event.get("dedup_key") or f"made-up-{len(self.events)}"
        same = [alert for alert in self.open_alerts if alert["key"] == key]
        if event["event_action"] == "trigger" and not same:
            self.alerts.append({"key": key, "open": True, **event["payload"]})
        if event["event_action"] == "resolve" and same:
            same[0]["open"] = False
        return 202, {"status": "success", "message": "Event processed", "dedup_key": key}

    def _healthchecks(self, path, _body):
        if path == "busy":
            return 200, "OK (rate limited)"
        if path != CHECK_ID:
            return 200, "OK (not found)"
        self.pings += 1
        return 200, "OK"

    def _moved(self, _path, _body):
        return 302, ""

    def _login(self, _path, _body):
        self.logins += 1
        return 200, "<h1>Sign in</h1>"


def _is_valid_event(event):
    if len(event.get("routing_key", "")) != 32 or len(event.get("dedup_key", "")) > 255:
        return False
    if event.get("event_action") in ("resolve", "acknowledge"):
        return bool(event.get("dedup_key"))
    payload = event.get("payload", {})
    return (
        event.get("event_action") == "trigger"
        and 0 < len(payload.get("summary", "")) <= 1024
        and payload.get("severity") in ("critical", "error", "warning", "info")
        and bool(payload.get("source"))
    )


@contextmanager
def standing_in():
    """Points Apprise's fixed addresses at the stand-ins. A request to any other host is stopped before it is sent."""
    services, strays, send = Services(), [], requests.Session.send

    def send_locally(session, request, **options):
        if urlsplit(request.url).hostname != "127.0.0.1":
            strays.append(request.url)
            raise requests.ConnectionError("Only the stand-ins may be called.")
        return send(session, request, **{**options, "proxies": {}})

    import apprise

    # Apprise loads its plugins itself, so the classes to patch are those that its manager holds.
    plugins = apprise.manager_plugins.NotificationManager()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests.Session, "send", send_locally)
        patch.setattr(plugins["slack"], "webhook_url", f"{services.address}/slack")
        patch.setattr(plugins["discord"], "notify_url", f"{services.address}/discord")
        patch.setattr(plugins["feishu"], "notify_url", f"{services.address}/feishu/{{token}}/")
        regions = plugins["pagerduty"].send.__globals__["PAGERDUTY_API_LOOKUP"]
        for region in regions:
            patch.setitem(regions, region, f"{services.address}/pagerduty")
        threading.Thread(target=services.server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield services
        finally:
            services.server.shutdown()
            services.server.server_close()
    assert strays == []
