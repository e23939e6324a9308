"""The sentences of `threshold`."""

PHRASES = {
    "threshold.contact": "Contact scores of {threshold:.4g} and over: on {evidence}, that lists about {size:,.0f} "
    "customers a week for an expected gain of {gain:,.0f}.",
    "threshold.contact_cut": "Contact scores of {threshold:.4g} and over: on {evidence}, that lists about {size:,.0f} "
    "customers a week, cut at the cap, for an expected gain of {gain:,.0f}.",
    "threshold.no_gain": "Contact nobody: on {evidence}, no list within the cap gains anything at these costs.",
    "threshold.unproven": "Contact nobody: on {evidence}, no list within the cap gains more than chance explains at "
    "these costs.",
    "threshold.batches": "the last {count} matured batches",
    "threshold.one_batch": "the one matured batch",
    "threshold.after_contact": "These figures are after contact with no holdout, so they understate the risk and the "
    "gain.",
    "threshold.under_floor": "But its precision of {precision:.2f} is under your floor, and would pause contact: "
    "the best threshold that meets the floor is {safe:g}.",
    "threshold.none_meets_floor": "But its precision of {precision:.2f} is under your floor, and would pause contact: "
    "no threshold meets the floor.",
    "threshold.no_cooldown": "Nobody was in a cooldown in these weeks. Once some are, a lower threshold will fill the "
    "list.",
}
