"""The sentences that open a page or a command's output. Each is worded once, for both."""

from dataclasses import dataclass
from datetime import date
from typing import Literal
from zoneinfo import ZoneInfo

from evalcore.config.contact import GroupThresholds
from evalcore.config.economics import Economics
from evalcore.reports.text.sentences import counted, say
from evalcore.reports.text.words import Style, clipped, counts, estimated, listed, moment, number
from evalcore.rules.incidents.status import OpenIncident, Situation
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.journal import Alert, Override
from evalcore.rules.records.scorecards import EarlyScore, Measurement, Scorecard
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.stats.estimate import Estimate

Mood = Literal["good", "warn", "bad", "plain"]


@dataclass(frozen=True, init=False)
class Headline:
    """A verdict in a few words, and its colour. A fact is worded at once, so `text` always reads as text."""

    mood: Mood
    text: str

    def __init__(self, mood: Mood, text: Fact | str) -> None:
        object.__setattr__(self, "mood", mood)
        object.__setattr__(self, "text", say(text))


# How each state of a measure or a finding looks on a page.
STATES = {
    "fine": Headline("good", "Fine"),
    "needs a look": Headline("warn", "Needs a look"),
    "failing": Headline("bad", "Failing"),
    "unknown": Headline("plain", "Unknown"),
    "note": Headline("plain", "Note"),
}


@dataclass(frozen=True)
class Figure:
    """One row of a scorecard."""

    name: str
    meaning: str
    estimate: Estimate
    style: Style
    rows: str  # the raw counts behind it


def of_gate(situation: Situation) -> Headline:
    """Whether contact is open, paused by an incident, or closed for another reason."""
    if situation.open and situation.incidents:
        return Headline("warn", "Contact is open, by override")
    if situation.open:
        return Headline("good", "Contact is open")
    if situation.awaiting:
        return Headline("plain", "Contact is closed until today's check")
    return Headline("bad", f"Contact is {situation.state}")


def what_to_do(opened: OpenIncident) -> str:
    """What an open incident asks of the reader."""
    return say(opened.advice)


def raised(situation: Situation) -> list[Alert]:
    """The firing alerts and then the pending ones, without those that an open incident already tells."""
    told = {opened.incident.rule for opened in situation.incidents}
    untold = [alert for alert in situation.alerts if alert.rule not in told]
    return [alert for state in ("firing", "pending") for alert in untold if alert.state == state]


def about(alert: Alert) -> str:
    """What a raised alert asks of the reader."""
    if alert.state == "firing":
        return BY_CODE[alert.rule].advice
    return f"Not yet confirmed. If it lasts, it {'pauses contact' if alert.action == 'pause' else 'asks for a review'}."


def of_check(check: Check, released: bool | None) -> Headline:
    """What became of a batch at its check. `released` is None where that is not known."""
    reviews = sum(finding.action == "review" for finding in check.findings)
    if check.pauses:
        failed = f"Failed its check with {counted(len(check.pauses), 'fault')}"
        return Headline("bad", failed + (", and was released by override" if released else ""))
    passed = "Passed its check" + (f", with {counted(reviews, 'finding')} to review" if reviews else "")
    if check.live and released is False:
        return Headline("warn", f"{passed}, but its list was not released")
    return Headline("warn" if reviews else "good", passed)


def of_batch(
    check: Check, released: bool, card: Scorecard | None, floor: float, *, later: Check | None = None
) -> Headline:
    """The verdict on a check, with a warning added if its labels are in doubt or its precision is under `floor`.

    A `later` check of the same date comes first, if it found anything else.
    """
    if later and _concerns(later) != _concerns(check):
        newest = of_check(later, None)
        return Headline("bad" if later.pauses else "warn", f"Checked again: {newest.text.lower()}")
    checked = of_check(check, released)
    if card is None or check.pauses:
        return checked
    if card.doubt:
        return Headline("warn", f"{checked.text}; its labels are in doubt")
    if is_under_floor(card, floor):
        after = " after contact" if card.basis == "after_contact" else ""
        return Headline("warn", f"{checked.text}; precision{after} came out under the floor")
    return checked


def _concerns(check: Check) -> list[Finding]:
    return [finding for finding in check.findings if finding.action != "note"]


def is_under_floor(card: Scorecard, floor: float) -> bool:
    """Whether one list's precision came out under the floor. That alone proves nothing about the model."""
    precision = card.metrics.precision.value
    return precision is not None and precision < floor


def of_checking_again(check: Check, later: Check, zone: ZoneInfo) -> str:
    """That a released date has a `later` check, and which of the two made the list."""
    file = "the same file" if later.file_digest == check.file_digest else "a different file"
    return (
        f"It was checked again on {moment(later.at, zone)}, with {file}. The released list is from the check of "
        f"{moment(check.at, zone)}, which {'failed' if check.pauses else 'passed'}, and no later one replaces it."
    )


def of_drift(columns: int) -> Headline:
    """The opening of a drift page."""
    return Headline("warn", f"{counted(columns, 'column')} {'has' if columns == 1 else 'have'} moved")


def of_list(check: Check, released: bool | None) -> str:
    """The list's size, and whether it went out. `released` is None where that is not known."""
    size = f"{check.list_size:,} of {counted(check.rows, 'customer')}"
    if not check.live:
        return f"The list holds {size}. This check came after its period, and released nothing."
    if not released:
        return f"The list holds {size}{'' if released is None else ', and was not handed to the sender'}."
    return f"The list of {size} was released: {check.contacts:,} to contact, and {check.holdouts:,} held out."


def of_scorecard(card: Scorecard, floor: float) -> str:
    """The list's precision in a sentence that says how contact bears on it."""
    precision = card.metrics.precision
    if precision.value is None:
        return f"Its {card.days}-day precision is undefined: {precision.reason}."
    lead = {"holdout": "Without contact, an estimated", "no_contact": "In all,", "after_contact": "After contact,"}
    verb = "would have churned" if card.basis == "holdout" else "churned"
    return (
        f"{lead[card.basis]} {round(precision.value, 2):.0%} of the list {verb} within {card.days} days: precision "
        f"{estimated(precision)} on {counted(precision.denominator or 0, 'customer')}, against a floor of {floor:.2f}."
    )


def of_waiting(check: Check, labels_due: date, horizon_days: int) -> str:
    """Why a batch has no scorecard."""
    if not check.scoreable:
        return "It cannot be scored, because its ids or scores are unsound."
    return f"It is not mature yet. The due date of its {horizon_days}-day labels is {labels_due}."


def expectation(check: Check) -> str:
    """What the scores promise for the list. Empty for a broken batch or an empty list."""
    if not check.clean or not check.list_size:
        return ""
    if check.expected_precision.value is None:
        return f"No precision or gain is estimated before the labels come: {check.expected_precision.reason}."
    contacts = check.contacts if check.economics else check.list_size  # a check without them counted its holdouts too
    return (
        f"An estimate, not a measurement: if its scores are calibrated, the list should reach precision "
        f"{estimated(check.expected_precision)} and {counted(contacts, 'contact')} a gain of "
        f"{estimated(check.expected_gain, 'whole')}."
    )


def eligibility(check: Check) -> str:
    """From which score customers were eligible, and how many others that high were passed over, and why."""
    parts = [f"scores from {number(check.threshold, 'exact')}", f"{check.cooling:,} more in cooldown"]
    others = {"excluded": check.barred, "would not pay": check.unprofitable, "with no cost or value": check.unpriced}
    return "; ".join([*parts, *(f"{count:,} {why}" for why, count in others.items() if count)])


def list_rules(check: Check) -> str:
    """How groups' thresholds and columns shaped the list. Empty where one threshold and the score alone did."""
    sentences = []
    if check.thresholds:
        sentences.append(own_thresholds(check.thresholds))
    if check.ranked_by and not check.submitted:
        sentences.append(
            "Customers are ranked by their own expected gain, score × save rate × value − cost, which must be over 0."
        )
    if check.ranked_by and check.economics:
        sentences.append(break_even(check.economics))
    return " ".join(sentences)


def own_thresholds(thresholds: GroupThresholds) -> str:
    """The groups that have a threshold of their own."""
    groups = [f"{clipped(label)} from {own!r}" for label, own in thresholds.values.items()]
    return f"By {clipped(thresholds.column)}, these have their own threshold: {listed(groups, 8)}."


def counted_contacts(card: Scorecard) -> str:
    """Whom a scorecard's gains count."""
    size = int(card.confusion.tp + card.confusion.fp)
    if card.contacts is None or card.contacts == size:
        return "They count everybody on the list as contacted."
    return f"They count {counted(card.contacts, 'contact')}, and not the {counted(size - card.contacts, 'holdout')}."


def break_even(economics: Economics) -> str:
    """The precision at which a list neither gains nor loses, and where that comes from."""
    if economics.break_even >= 1:
        return "At these costs, not even a list of certain churners would gain."
    return (
        f"The list breaks even at precision {number(economics.break_even)}, which is the default floor: the mean cost "
        f"of a contact, {number(economics.cost, 'money')}, over the {number(economics.churner_worth, 'money')} that "
        "contacting one of its churners is expected to bring in."
    )


def early_look(early: EarlyScore, horizon_days: int) -> str:
    """The ROC-AUC of a batch's first days, set apart from that of the full window."""
    return (
        f"Early warning figure, from the first {early.days} days only: ROC-AUC {estimated(early.roc_auc)}, with "
        f"{early.positives:,} counted as churned by then. It is not the {horizon_days}-day figure, and compares only "
        f"with other batches' first {early.days} days."
        + (f" Its labels are in doubt: {say(early.doubt)}." if early.doubt else "")
    )


BASES = {
    "holdout": "Weighted by the holdout to what would have happened with no contact. Contacted customers carry "
    "no weight, and the raw counts of the others say how much evidence there is.",
    "no_contact": "Scored as if nobody was contacted. If some were, and stayed, precision is understated.",
    "after_contact": "These figures are after contact: people were contacted with no holdout, so a saved customer "
    "counts as a false alarm. They can show that a floor is met, but not that it is breached.",
}


def caveats(measured: Measurement) -> list[str]:
    """What to know before reading a measurement's figures. How contact bears on them is last."""
    if measured.doubt:
        return [f"The labels are in doubt: {say(measured.doubt)}. These figures judge no model.", BASES[measured.basis]]
    return [BASES[measured.basis]]


def assumptions(economics: Economics) -> str:
    """The costs behind a money figure, as a clause to follow "It assumes that"."""

    def figure(term: str, value: float, unit: str = "") -> str:
        if term in economics.averaged:
            return f"{number(float(f'{value:.3g}'), 'exact')}{unit} on average"
        return f"{number(value, 'exact')}{unit}"

    return (
        f"a contact costs {figure('cost', economics.cost)}, {figure('save_rate', economics.save_rate * 100, '%')} of "
        f"contacted churners stay, and each who stays is worth {figure('value', economics.value)}"
    )


def of_override(override: Override, zone: ZoneInfo) -> str:
    """Who overrode which incident, until when, and why."""
    return (
        f"{override.by} overrode incident {override.incident} until {moment(override.until, zone)} ({zone.key}): "
        f"{override.reason}"
    )


def rivals(card: Scorecard) -> list[tuple[str, Estimate, Estimate]]:
    """The name, precision and gain of the list, and of each baseline."""
    names = {"nobody": "Contact nobody", "random": "A random list"}
    rows = [("This list", card.metrics.precision, card.metrics.gain)]
    for baseline in card.baselines:
        rows.append((names.get(baseline.kind, f"Ranking by {baseline.column}"), baseline.precision, baseline.gain))
    return rows


def figures(card: Scorecard) -> list[Figure]:
    """The observed figures. Gain rests on assumptions, and is shown apart."""
    metrics = card.metrics
    # Like each share's own counts, these are of the rows that carry weight.
    churners, caught = metrics.churn_rate.numerator or 0, metrics.precision.numerator or 0
    stayers, false_alarms = (
        (metrics.churn_rate.denominator or 0) - churners,
        (metrics.precision.denominator or 0) - caught,
    )
    errors = f"{caught:,} caught, {false_alarms:,} false, {churners - caught:,} missed"
    ranked = f"{churners:,} churned, {stayers:,} stayed"
    scored = counted(churners + stayers, "customer")

    def share(name: str, meaning: str, estimate: Estimate, style: Style = "ratio") -> Figure:
        return Figure(name, meaning, estimate, style, counts(estimate))

    return [
        share("Precision", "of the list, the share who churn", metrics.precision),
        share("Recall", "of all churners, the share on the list", metrics.recall),
        share("Recall ceiling", "the most that the cap allows", metrics.recall_ceiling),
        Figure("F1", "precision and recall in one", metrics.f1, "ratio", errors),
        Figure("ROC-AUC", "0.5 is chance, 1 a perfect ranking", metrics.roc_auc, "fine", ranked),
        Figure("Average precision", "chance is the churn rate", metrics.average_precision, "fine", ranked),
        Figure("Observed / expected", "1 when scores are calibrated", metrics.observed_expected, "ratio", scored),
        Figure("Brier skill", "over 0 beats giving all the average", metrics.brier_skill, "fine", scored),
        Figure("Brier", "follows the churn rate; lower is better", metrics.brier, "fine", scored),
        share("Churn rate", "over the whole batch", metrics.churn_rate, "percent"),
    ]
