"""What each rule is called, and what the person on call does about it. Pages, messages and the terminal share it."""

import shlex
from dataclasses import dataclass

from evalcore.rules.records.journal import Incident


@dataclass(frozen=True)
class Advice:
    title: str
    action: str


ADVICE = {
    "broken_batch": Advice(
        "The batch is broken", "Have the scoring job's owner fix the file, check it again, then resume."
    ),
    "bad_list": Advice("The list breaks the rules", "Have the list corrected, check it again, then resume."),
    "unapproved_model": Advice(
        "The model is not approved", "Approve it if the change was meant; otherwise restore the approved model."
    ),
    "manual": Advice("Paused by hand", "Ask who paused it, and resume when their reason is gone."),
    "restored": Advice(
        "The store was restored from a backup",
        "Give `churnwatch restored` the lists that went out since the backup, then resume.",
    ),
    "blind": Advice(
        "No trusted labels", "Have the label feed repaired, run `churnwatch evaluate`, then resume if it has paused."
    ),
    "precision": Advice(
        "Precision is under its floor",
        "Roll back to a version with a good record, or fix the model and wait for labels.",
    ),
    "economics": Advice(
        "Contact loses money at these costs", "Lower the cost or improve the offer, and update [economics]."
    ),
    "net_loss": Advice("The holdout shows a net loss", "Change the offer or its cost, and update [economics]."),
    "recall": Advice(
        "Recall is under its floor", "Look at the list size and the ceiling, then run `churnwatch threshold`."
    ),
    "roc_auc": Advice("The ranking has got worse", "Look for drifted columns, then run `churnwatch compare`."),
    "baseline": Advice(
        "The model does not beat a baseline", "Run `churnwatch compare`, and consider the simpler rule."
    ),
    "calibration": Advice(
        "The scores are miscalibrated", "Run `churnwatch threshold`, and have the model recalibrated."
    ),
    "slices": Advice("A slice is mispredicted", "Tell the model's owner which slice, and in which direction."),
    "early_warning": Advice(
        "Early warning from the first days", "Ask what changed in the model or its inputs, and get a rollback ready."
    ),
    "drift": Advice(
        "Inputs or scores have moved",
        "Ask whether the customers or the pipeline changed. Do not retrain on this alone.",
    ),
    "replaced_model": Advice(
        "A replaced model was under its floor",
        "Its successor is not yet judged. Find out whether it shares the fault, and pause if so.",
    ),
    "lasting_unknown": Advice(
        "Precision cannot be judged", "Restore the labels, or raise the holdout share or the list size."
    ),
    "batch_review": Advice("The batch needs a look", "Read its findings, and pass them to the scoring job's owner."),
    "late_delivery": Advice("The batch came late", "Ask the scoring job's owner why."),
    "missed_sunday": Advice(
        "A Sunday was missed", "Find out why the batch or the schedule failed, then run `churnwatch check`."
    ),
    "labels_overdue": Advice(
        "Labels are overdue", "Have the label feed and its complete-through day brought up to date."
    ),
    "label_feed": Advice(
        "The label feed looks wrong", "Have the feed's owner repair it, then run `churnwatch evaluate`."
    ),
    "run_failed": Advice("A scheduled run failed", "Remove the cause, and run it again."),
    "contact_log": Advice(
        "Contacts did not follow the gate",
        "Make the sender take its list from `churnwatch gate`, and only on exit code 0.",
    ),
}


def next_command(incident: Incident, evidence_met: bool, can_roll_back: bool) -> str:
    """The one command that moves an open incident on."""
    if evidence_met:
        return f'churnwatch resume {incident.id} --by NAME --cause "..." --fix "..."'
    if incident.fault == "version":
        return f"churnwatch approve {shlex.quote(incident.version or '')} --by NAME"
    return {
        "data": "churnwatch check",
        "performance": "churnwatch rollback --by NAME" if can_roll_back else "churnwatch compare",
        "economic": "churnwatch threshold",
        "labels": "churnwatch evaluate",
        "restore": "churnwatch restored --by NAME --list FILE",
    }[incident.fault]
