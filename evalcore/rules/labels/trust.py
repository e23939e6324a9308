"""Runs the label feed's detectors. A window is trusted unless one of them suspects it."""

from collections.abc import Sequence
from typing import Any

from evalcore.rules.labels.detector import LABELS_DOUBTED, Detector
from evalcore.rules.labels.doubts import ID_CASE, ID_FORM, LABEL_DETECTORS, NO_MATCH, JoinedWindow
from evalcore.rules.labels.feed_health import CLAIM_DETECTORS, WINDOW_DETECTORS, Window
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.scorecards import Measurement

DETECTORS: dict[str, Detector[Any]] = {
    detector.code: detector for detector in (*CLAIM_DETECTORS, *WINDOW_DETECTORS, *LABEL_DETECTORS)
}

_GROWTH = 0.15  # an accepted share may grow by this much before it is suspect again


def objection(window: Window, *, accept: bool = False) -> Fact | None:
    """Why the window must not be measured on this feed. A person can `accept` any feed that still covers it."""
    for detector in WINDOW_DETECTORS:
        if accept and detector.overrulable:
            continue
        suspicion = detector.detect(window)
        if suspicion:
            return suspicion
    return None


def judge(joined: JoinedWindow, *, accept: bool = False) -> tuple[Fact | None, dict[str, float]]:
    """The first suspicion that no person has accepted, and the window's `Measurement.accepted`."""
    window = joined.window
    accepted = dict(window.known.accepted) if window.known else {}
    for detector in LABEL_DETECTORS:
        suspicion = detector.detect(joined)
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


def finding(suspicion: Fact) -> Finding:
    """The finding for a suspicion that kept one window, or all of them, from being scored.

    The suspicion of one of `LABEL_DETECTORS` must have the `batch_date` among its values.
    """
    detector = DETECTORS[suspicion.code]
    acceptable = detector.overrulable and not _matches_nobody(suspicion)
    if detector in LABEL_DETECTORS:
        suspicion = fact("trust.kept", batch_date=suspicion.values["batch_date"], reason=suspicion)
    if acceptable:
        suspicion = together([suspicion, fact("trust.accept")])
    return detector.finding.found(suspicion=suspicion)


def doubted(measurements: Sequence[Measurement]) -> list[Finding]:
    """One finding for those of a run's new measurements that are in doubt, if any are."""
    doubts = [measured for measured in measurements if measured.doubt]
    if not doubts:
        return []
    first = doubts[0]
    said = fact("trust.doubted", batch_date=first.batch_date, reason=first.doubt)
    if len(doubts) > 1:
        said = fact("trust.several_doubted", batches=len(doubts), batch_date=first.batch_date, reason=first.doubt)
    if not any(measured.doubt and _matches_nobody(measured.doubt) for measured in doubts):
        said = together([said, fact("trust.accept")])
    return [LABELS_DOUBTED.found(suspicion=said)]


def _matches_nobody(suspicion: Fact) -> bool:
    """Whether no id of the feed is one of the batch's. Accepting that would judge the model on no labels at all."""
    if suspicion.code in (ID_CASE.code, ID_FORM.code):
        return bool(suspicion.values["share"] == 1)
    return suspicion.code == NO_MATCH.code
