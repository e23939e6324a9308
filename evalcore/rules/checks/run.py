"""Applies every check to one delivery, and sums it up as the record of that check."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from evalcore.rules.checks.catalogue import CHECKS
from evalcore.rules.checks.subject import Subject
from evalcore.rules.contact.listing import expected_precision
from evalcore.rules.contact.prices import ranked_by, with_means
from evalcore.rules.contact.stakes import expected_gain, list_terms, stakes_of
from evalcore.rules.findings import FindingKind
from evalcore.rules.records.checks import Action, Check, Finding, Listing, Profile
from evalcore.rules.records.history import CheckHistory
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

BATCH_STANDS = FindingKind(
    code="batch_stands",
    action="note",
    meaning="A past batch's file has changed, and the stored batch is kept: it was checked live, or the label feed "
    "could not score it again",
    says="{origin} now reads differently, and is not used. The stored batch stands, as it was checked live.",
    variants={
        "labels": "{origin} now reads differently, and is not used. "
        "The stored batch stands, as the label feed no longer holds its events."
    },
)


@dataclass(frozen=True)
class Inspection:
    """All that the ledger keeps of a check."""

    check: Check
    profile: Profile
    listing: Listing
    ids: tuple[str, ...]  # of the listed customers


def inspect(subject: Subject) -> Inspection:
    """Finds every fault at once, and builds the batch's list whatever they are."""
    batch, config, selection, listing = subject.batch, subject.config, subject.selection, subject.listing
    score_drift, *feature_drift = subject.drifts
    precision, gain = _expectations(subject)
    economics = list_terms(batch, selection.rows, config.economics)
    check = Check(
        batch_date=subject.batch_date,
        at=subject.now,
        live=subject.live,
        version=subject.version,
        data_digest=subject.digest,
        policy_digest=config.digest,
        rows=len(batch),
        scoreable=subject.identified and subject.is_readable(config.batches.listed) and subject.profile.score.valid > 0,
        submitted=config.batches.listed is not None,
        threshold=subject.threshold,
        cap=config.contact.cap,
        cooldown_days=config.contact.cooldown_days,
        holdout_share=config.contact.holdout_share if subject.live else 0,
        break_even=with_means(config.economics, economics).break_even,
        eligible=selection.eligible,
        cooling=selection.cooling,
        list_size=len(listing.keys),
        holdouts=sum(listing.holdout),
        expected_precision=precision,
        expected_gain=gain,
        findings=_findings(subject),
        score_drift=score_drift,
        feature_drift=tuple(feature_drift),
        reference=tuple(check.batch_date for check in subject.precedents.reference),
        compared_with=subject.pairing.earlier.batch_date if subject.pairing else None,
        rank_correlation=subject.correlation,
        overlap=subject.roster.overlap_a_period if subject.roster else None,
        barred=selection.barred,
        unprofitable=selection.unprofitable,
        unpriced=selection.unpriced,
        thresholds=config.contact.thresholds,
        ranked_by=ranked_by(config.economics),
        economics=economics,
        score_is=batch.score_is,
    )
    return Inspection(check, subject.profile, listing, tuple(batch.ids.take(selection.rows).to_pylist()))


def repeats(check: Check, history: CheckHistory) -> Check | None:
    """The date's latest check, if this one says nothing new. A policy edit alone is no reason to redo a backfill."""
    same_date = [earlier for earlier in history.checks if earlier.batch_date == check.batch_date]
    if not same_date:
        return None
    last = same_date[-1]
    policy = check.policy_digest if check.live else last.policy_digest
    return last if replace(check, id=last.id, at=last.at, policy_digest=policy) == last else None


def _expectations(subject: Subject) -> tuple[Estimate, Estimate]:
    """The list's precision and the gain of its contacts, if the scores are calibrated."""
    batch = subject.batch.take(subject.selection.rows)
    chances = batch.chances
    if chances is None:
        return Estimate(reason=Reason.RANKS), Estimate(reason=Reason.RANKS)
    listed = chances[np.isfinite(chances)]
    if len(listed) and np.isin(listed, (0, 1)).all():  # their interval would have no width
        return Estimate(reason=Reason.CERTAIN_SCORES), Estimate(reason=Reason.CERTAIN_SCORES)
    contacted = ~np.array(subject.listing.holdout, bool)
    stakes = stakes_of(batch, subject.config.economics).take(contacted)
    return expected_precision(listed), expected_gain(stakes, chances[contacted])


def _findings(subject: Subject) -> tuple[Finding, ...]:
    """The gravest come first. A fault in a column explains its drift, which is therefore left out."""
    findings: list[Finding] = []
    for check in CHECKS:
        if subject.live or not check.live_only:
            findings += check.judge(subject)
    faulty = {finding.column for finding in findings if finding.action == "pause"}
    findings = [finding for finding in findings if finding.rule != "drift" or finding.column not in faulty]
    return tuple(sorted(findings, key=lambda finding: get_args(Action).index(finding.action)))
