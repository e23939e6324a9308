"""One word for each state, on every page, in the terminal and in messages. JSON keeps the codes behind them.

The words for contact are those of `Situation.state`.
"""

from evalcore.rules.records.answers import MeasureState
from evalcore.rules.records.checks import Action
from evalcore.rules.records.journal import Alert

FINDING_STATES: dict[Action, str] = {"pause": "failing", "review": "needs a look", "note": "note"}


def alert_state(alert: Alert) -> MeasureState:
    """A trigger is failing only while it fires and pauses contact. One that is pending, or a review, needs a look."""
    if alert.state == "ok":
        return "fine"
    if alert.state == "unknown":
        return "unknown"
    if alert.state == "firing" and alert.action == "pause":
        return "failing"
    return "needs a look"
