"""Rewrites the outbox of format 1, whose messages were finished text, as the items that format 2 keeps.

One fixed template made every such text, so it can be taken apart. Each item gets the key of its incident, review or
failed run. A waiting message then opens the pager's alert that a later message resolves, and a pause that has reached
nobody still stops the heartbeat.
"""

import re
import shlex
from collections.abc import Iterable, Iterator

from evalcore.store.migrations.format1_records import Body, verbatim

_OPENING = re.compile(r"Contact is (?P<gate>open|CLOSED)\. Owner: (?P<owner>.*?)\.\n(?=\n)", re.DOTALL)
_ITEM = re.compile(
    r"\n(?P<headline>[^\n]+)\nWhat happened: (?P<happened>.*?)\nWhat to do: (?P<advice>[^\n]*)\n"
    r"(?:Next command: churnwatch (?P<command>[^\n]*)\n)?Report: [^\n]*",
    re.DOTALL,
)
_INCIDENT = re.compile(
    r"(?:Contact paused, i|Still paused, i|I)ncident (?P<id>\d+)(?: is (?P<state>closed|overridden))?"
)
_LEVEL_OF_INCIDENT = {None: "failure", "overridden": "warning", "closed": "success"}
_FAILED_FLOW = re.compile(r"The (\S+) run failed")

_RUN_FAILED = "A scheduled run failed"
_RULE_OF_TITLE = {
    "Precision is under its floor": "precision",
    "Contact loses money at these costs": "economics",
    "The holdout shows a net loss": "net_loss",
    "Recall is under its floor": "recall",
    "The ranking has got worse": "roc_auc",
    "The model does not beat a baseline": "baseline",
    "The scores are miscalibrated": "calibration",
    "A slice is mispredicted": "slices",
    "Early warning from the first days": "early_warning",
    "Inputs or scores have moved": "drift",
    "A replaced model was under its floor": "replaced_model",
    "Precision cannot be judged": "lasting_unknown",
    "The batch needs a look": "batch_review",
    "The batch came late": "late_delivery",
    "A Sunday was missed": "missed_sunday",
    "Labels are overdue": "labels_overdue",
    "The label feed looks wrong": "label_feed",
    "Contacts did not follow the gate": "contact_log",
}


class Outbox:
    """Rewrites the messages of one outbox. Give it them oldest first."""

    def __init__(self) -> None:
        self._failed_runs: list[str] = []  # their keys. Format 1 told of all flows' recovery in one item

    def message(self, body: Body) -> Body:
        """One message. A text that the template cannot have made raises `ValueError`."""
        opening = _OPENING.match(body["body"])
        items = list(self._items(_ITEM.finditer(body["body"])))
        if opening is None or not items:
            raise ValueError("this is not a message of format 1")
        items[0]["level"] = body["level"]
        return {
            "at": body["at"],
            "contact_open": opening["gate"] == "open",
            "owner": opening["owner"],
            "items": items,
            "id": body["id"],
        }

    def _items(self, paragraphs: Iterable[re.Match[str]]) -> Iterator[Body]:
        for paragraph in paragraphs:
            item = {
                "headline": verbatim(paragraph["headline"]),
                "happened": verbatim(paragraph["happened"]),
                "advice": verbatim(paragraph["advice"]),
                "command": _command(paragraph["command"]) if paragraph["command"] else None,
            }
            incident = _INCIDENT.match(paragraph["headline"])
            if incident:
                key = f"incident-{incident['id']}"
                yield item | {"key": key, "level": _LEVEL_OF_INCIDENT[incident["state"]], "page": f"{key}.html"}
                continue
            change, _, title = paragraph["headline"].partition(": ")
            cleared = change == "Cleared"
            for key in self._review_keys(title, paragraph["happened"], cleared=cleared):
                yield item | {"key": key, "level": "success" if cleared else "warning", "page": "index.html"}

    def _review_keys(self, title: str, happened: str, *, cleared: bool) -> list[str]:
        if title != _RUN_FAILED:
            return [f"review-{_RULE_OF_TITLE.get(title, 'other')}"]
        if cleared:
            keys, self._failed_runs = self._failed_runs, []
        else:
            keys = [f"run-{flow}" for flow in _FAILED_FLOW.findall(happened)[:1]]
            self._failed_runs += [key for key in keys if key not in self._failed_runs]
        return keys or ["review-run_failed"]


def _command(line: str) -> Body:
    """The options that a person must fill in were written with stand-ins for their values."""
    asks: list[str] = []
    for option, stand_in in [("fix", '"..."'), ("cause", '"..."'), ("by", "NAME")]:
        if line.endswith(f" --{option} {stand_in}"):
            line = line.removesuffix(f" --{option} {stand_in}")
            asks.insert(0, option)
    name, *arguments = shlex.split(line)
    return {"name": name, "arguments": arguments, "asks": asks}
