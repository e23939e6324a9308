"""Every check of a batch, in the order in which findings are told. To add one, declare it and list it here."""

from evalcore.rules.checks import drift, exclusions, quality, release, roster, week_on_week

CHECKS = (
    quality.IDENTITY,
    quality.COLUMNS,
    quality.VALUES,
    quality.TERMS,
    quality.CONFIDENCE,
    quality.ROWS,
    roster.IDS,
    week_on_week.COPIES,
    week_on_week.RANKING,
    release.SUBMITTED_LIST,
    exclusions.SUBMITTED_LIST,
    exclusions.EXCLUSIONS,
    exclusions.PARTNERS,
    exclusions.CONTACT_COLUMNS,
    drift.MOVED_COLUMNS,
    drift.NEW_CATEGORIES,
    release.LATENESS,
    roster.COOLDOWN,
    release.APPROVAL,
    release.SECOND_LIST,
)
