"""The advice of `threshold` in words."""

from evalcore.reports.text.verdicts import own_thresholds
from evalcore.reports.text.words import ABSENT, estimated
from evalcore.rules.records.analyses import Candidate, ThresholdAdvice


def to_adopt(advice: ThresholdAdvice) -> str:
    """How to take up the advice. Empty if it changes nothing."""
    if advice.recommended is None and advice.current.size:
        return "Nothing has changed yet. To stop contact, run `churnwatch pause`."
    if advice.recommended in (None, advice.current.threshold):
        return ""
    return f"Nothing has changed yet. To use it, set `threshold = {advice.recommended!r}` under `[contact]`."


def policy(advice: ThresholdAdvice) -> str:
    """What each threshold was played with."""
    if advice.cooldown_days is None or advice.holdout_share is None:
        return "These figures overstate the lists and count holdouts as contacts. Run `churnwatch threshold` again."
    played = (
        f"Each threshold is played through the batches with the cap of {advice.cap:,}, a cooldown of "
        f"{advice.cooldown_days:,} days and the exclusions. Contacts and gain leave out the "
        f"{advice.holdout_share * 100:g}% who are holdouts."
    )
    return f"{played} {own_thresholds(advice.thresholds)}" if advice.thresholds else played


def advantage(candidate: Candidate, advice: ThresholdAdvice) -> str:
    """How much more it gains than the current threshold."""
    if candidate.advantage is None or candidate.threshold == advice.current.threshold:
        return ABSENT
    return estimated(candidate.advantage, "whole")


def candidates(advice: ThresholdAdvice) -> list[tuple[str, Candidate]]:
    """The neighbours of the best threshold and the current one, each with its name."""
    by_threshold = {candidate.threshold: candidate for candidate in (*advice.neighbours, advice.best, advice.current)}
    by_size = sorted(by_threshold.values(), key=lambda candidate: candidate.size)
    return [(_name_of(candidate, advice), candidate) for candidate in by_size]


def _name_of(candidate: Candidate, advice: ThresholdAdvice) -> str:
    roles = []
    if candidate.threshold == advice.best.threshold:
        roles.append("advised")
    if candidate.threshold == advice.current.threshold:
        roles.append("current")
    if not candidate.fits:
        roles.append("over cap" if candidate.largest > advice.cap else "cut at cap")
    value = "Nobody" if candidate.threshold is None else repr(candidate.threshold)
    return f"{value} ({', '.join(roles)})" if roles else value
