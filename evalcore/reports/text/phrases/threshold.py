"""The sentences of `threshold`."""

PHRASES = {
    "threshold.change": "Contact scores of {threshold} and over: on {evidence}, that makes about {contacts:,.0f} "
    "contacts a batch, for an expected gain of {gain:z,.0f}.",
    "threshold.ahead": "That is {value:,.0f} more ({low:,.0f} to {high:,.0f}) than at the current {current}.",
    "threshold.keep": "Keep the threshold at {threshold}: on {evidence}, it makes about {contacts:,.0f} contacts a "
    "batch, for an expected gain of {gain:z,.0f}, and no other is clearly better.",
    "threshold.not_clearly": "At {threshold} the gain reads {more:,.0f} higher, which is too unsure or too little to "
    "act on.",
    "threshold.may_not_pay": "It is not proven to gain more than contacting nobody.",
    "threshold.unknown": "Keep the threshold at {threshold} for now: on {evidence}, nobody on its lists was left "
    "uncontacted, so its gain cannot be told.",
    "threshold.no_gain": "Contact nobody: on {evidence}, no list within the cap gains anything at these costs.",
    "threshold.unproven": "Contact nobody: on {evidence}, no list within the cap gains more than chance explains at "
    "these costs.",
    "threshold.batches": "the last {count} matured batches",
    "threshold.one_batch": "the newest matured batch",
    "threshold.after_contact": "These figures are after contact with no holdout, so they understate the risk and the "
    "gain.",
    "threshold.under_floor": "But its precision of {precision:.2f} is under your floor, and would pause contact: "
    "the best threshold that meets the floor is {safe}.",
    "threshold.none_meets_floor": "But its precision of {precision:.2f} is under your floor, and would pause contact: "
    "no threshold meets the floor.",
    "threshold.several_scales": "These batches hold the ranks of several model versions, so one threshold fits them "
    "only if the versions share a scale, as percentiles do.",
    "threshold.cold": "There are too few batches to fill the cooldown, so later lists will gain less. Backfill older "
    "batches, and ask again.",
    "threshold.stand_ins": "Some of these batches do not record who was excluded then, so customers were left out at "
    "random, as often as they are excluded in the newest batch.",
    "threshold.submitted": "Your pipeline submits the list. These figures hold if it lists as churnwatch would: best "
    "first, outside the cooldown, and cut at the cap.",
}
