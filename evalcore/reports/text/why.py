"""One customer's step through a batch, in words."""

from evalcore.reports.text.phrases.contact import BARS
from evalcore.rules.contact.trace import Decision, Step
from evalcore.rules.records.exclusions import BAR_NAMES
from evalcore.rules.schedule import Schedule

_BARS_BY_NAME = {BAR_NAMES[reason]: words for reason, words in BARS.items()}
_NOT_LISTED: dict[Decision, str] = {
    "not_submitted": "not on the submitted list",
    "no_score": "no valid score",
    "under_threshold": "under the threshold of {step.threshold:g}",
    "no_terms": "no usable cost, save rate or value",
    "no_gain": "contact would not pay",
    "excluded": "{bars}",
    "cooldown": "in the cooldown since {step.cooldown_from}",
    "past_cap": "eligible, but the cap was filled by others",
}
_OUTCOMES = {"churned": "Churned.", "stayed": "Stayed.", "not_counted": "The outcome is not counted."}


def told(step: Step, schedule: Schedule) -> str:
    """A few short sentences: the score, the decision, what became of the list, and the outcome."""
    if step.decision == "not_in_batch":
        return "Not in the batch."
    sentences = []
    if step.score is not None and step.rank is not None:
        sentences.append(f"Score {step.score:.6g} by model {step.version}, rank {step.rank:,} of {step.rows:,}.")
    if step.expected_gain is not None:
        sentences.append(f"Expected gain {step.expected_gain:,.2f}.")
    if step.decision == "listed":
        sentences += _of_listed(step, schedule)
    else:
        bars = "; ".join(_BARS_BY_NAME[name] for name in step.excluded_for)
        sentences.append(f"Not listed: {_NOT_LISTED[step.decision].format(step=step, bars=bars)}.")
        if bars and step.decision != "excluded":
            sentences.append(f"Also {bars}.")
    if step.failed:
        sentences.append(f"The batch failed its check ({', '.join(step.failed)}).")
    if step.outcome:
        sentences.append(_OUTCOMES[step.outcome])
    return " ".join(sentences)


def _of_listed(step: Step, schedule: Schedule) -> list[str]:
    if not step.live:
        return [f"In place {step.place:,} of a backfilled list, which never went out."]
    arm = "as a holdout" if step.arm == "holdout" else "for contact"
    sentences = [f"Listed in place {step.place:,}, {arm}."]
    if not step.released:
        sentences.append("The list has not been released.")
    if step.withdrawn_for and step.withdrawn_at:
        sentences.append(f"Withdrawn on {schedule.day_of(step.withdrawn_at)}: {_BARS_BY_NAME[step.withdrawn_for]}.")
    return sentences
