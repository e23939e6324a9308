"""One word for each state, on every page, in the terminal and in messages. JSON keeps the codes behind them."""

from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.answers import ContactState, MeasureState
from evalcore.rules.records.checks import Action
from evalcore.rules.records.journal import Alert

FINDING_STATES: dict[Action, str] = {"pause": "failing", "review": "needs a look", "note": "note"}


def contact_state(situation: Situation) -> ContactState:
    """Open; paused, if an incident holds it; or closed, if there is no list to send."""
    if situation.open:
        return "open"
    if any(not opened.override for opened in situation.incidents):
        return "paused"
    return "closed"


def alert_state(alert: Alert) -> MeasureState:
    """A trigger is failing only while it fires and pauses contact. One that is pending, or a review, needs a look."""
    if alert.state == "ok":
        return "fine"
    if alert.state == "unknown":
        return "unknown"
    if alert.state == "firing" and alert.action == "pause":
        return "failing"
    return "needs a look"
