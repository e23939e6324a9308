"""Every trigger, in the order in which they are told. To add one, declare it and list it here."""

from evalcore.rules.records.journal import Alert
from evalcore.rules.triggers import (
    batches,
    early_stop,
    early_warning,
    economics,
    exclusions,
    labels,
    operational,
    performance,
)
from evalcore.rules.triggers.declaration import Present, Resuming

TRIGGERS = (
    batches.BROKEN_BATCH,
    batches.BAD_LIST,
    exclusions.EXCLUSIONS,
    batches.UNAPPROVED_MODEL,
    operational.MANUAL,
    operational.RESTORED,
    performance.PRECISION,
    early_stop.EARLY_STOP,
    performance.RECALL,
    performance.ROC_AUC,
    performance.BASELINE,
    performance.CALIBRATION,
    performance.SLICES,
    economics.ECONOMICS,
    economics.NET_LOSS,
    economics.LATE_LOSS,
    early_warning.EARLY_WARNING,
    batches.DRIFT,
    labels.BLIND,
    performance.LASTING_UNKNOWN,
    batches.BATCH_REVIEW,
    batches.LATE_DELIVERY,
    operational.MISSED_BATCH,
    labels.LABELS_OVERDUE,
    labels.LABEL_FEED,
    operational.RUN_FAILED,
    operational.CONTACT_LOG,
)
BY_CODE = {trigger.code: trigger for trigger in TRIGGERS}


def alerts_of(present: Present) -> list[Alert]:
    """The state of every trigger that has one and is not switched off."""
    alerts = [present.alert(trigger) for trigger in TRIGGERS]
    return [alert for alert in alerts if alert]


def resuming_of(rule: str) -> Resuming:
    """The way back from an incident of this rule."""
    resuming = BY_CODE[rule].resuming
    assert resuming is not None, f"{rule} cannot pause"
    return resuming
