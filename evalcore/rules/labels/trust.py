"""Runs the label feed's detectors, and words what they find. A window is trusted unless one of them suspects it."""

from collections.abc import Sequence
from typing import Any

from evalcore.rules.labels.detector import Detector, Suspicion
from evalcore.rules.labels.doubts import LABEL_DETECTORS, Evidence
from evalcore.rules.labels.feed_health import CLAIM_DETECTORS, OUTLIVED, WINDOW_DETECTORS, Window
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.scorecards import Measurement

DETECTORS: dict[str, Detector[Any]] = {
    detector.code: detector for detector in (*CLAIM_DETECTORS, *WINDOW_DETECTORS, *LABEL_DETECTORS)
}

_ACCEPT = "If the feed is right, run `churnwatch evaluate --accept-labels`."
_KEPT = "The trusted labels of {sunday} stay, as the new ones are in doubt: {reason}."
_DOUBTED = "The labels of {which} are in doubt, and judge no model: {reason}."
_GROWTH = 0.15  # an accepted share may grow by this much before it is suspect again


def objection(window: Window, *, accept: bool = False) -> Suspicion | None:
    """Why the window must not be measured on this feed. A person can `accept` any feed that still covers it."""
    for detector in WINDOW_DETECTORS:
        if accept and detector.overrulable:
            continue
        suspicion = detector.detect(window)
        if suspicion:
            return suspicion
    return None


def judge(evidence: Evidence, *, accept: bool = False) -> tuple[Suspicion | None, dict[str, float]]:
    """The first suspicion that no person has accepted, and the window's `Measurement.accepted`."""
    window = evidence.window
    accepted = dict(window.known.accepted) if window.known else {}
    for detector in LABEL_DETECTORS:
        suspicion = detector.detect(evidence)
        if suspicion is None:
            continue
        share = suspicion.values.get("share", 1.0)
        assert isinstance(share, float)
        if accept:
            accepted[detector.code] = share
            continue
        precedents = [measured.accepted for measured in window.accepted] if detector.lasting else []
        shares = [codes[detector.code] for codes in (accepted, *precedents) if detector.code in codes]
        if not shares or share > max(shares) + _GROWTH:
            return suspicion, accepted
    return None, accepted


def words(suspicion: Suspicion) -> str:
    """The detector's template, filled in."""
    return DETECTORS[suspicion.code].template.format(**suspicion.values)


def finding(suspicion: Suspicion) -> Finding:
    """Reports a suspicion that has left a window, or all of them, as they were.

    That of a label detector must have the batch's `sunday` among its values.
    """
    detector, message = DETECTORS[suspicion.code], words(suspicion)
    if detector in LABEL_DETECTORS:
        message = _KEPT.format(batch_date=suspicion.values["sunday"], reason=message)
    if detector.overrulable:
        message = f"{message} {_ACCEPT}"
    return Finding(detector.finding, "note" if detector is OUTLIVED else "review", message)


def doubted(measurements: Sequence[Measurement]) -> list[Finding]:
    """One finding for those of a run's new measurements that are in doubt, if any are."""
    doubts = [measured for measured in measurements if measured.doubt]
    if not doubts:
        return []
    which = f"{len(doubts)} batches from {doubts[0].batch_date}" if len(doubts) > 1 else doubts[0].batch_date
    message = _DOUBTED.format(which=which, reason=doubts[0].doubt)
    return [Finding("labels_doubted", "review", f"{message} {_ACCEPT}")]
