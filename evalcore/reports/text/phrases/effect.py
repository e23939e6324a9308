"""The sentences of `effect`."""

PHRASES = {
    "effect.too_early": "Too early to tell what contact achieves: {reason}.",
    "effect.helps": "Contact lowers churn within {days} days by about {points:.1f} points.",
    "effect.harms": "Contact raises churn within {days} days by about {points:.1f} points.",
    "effect.unclear": "The holdout cannot yet tell whether contact changes churn within {days} days.",
    "effect.see_command": "`churnwatch effect` shows whether an effect lasts and pays.",
    # Whether it lasts
    "effect.left": "{value:z.1f} points ({low:z.1f} to {high:z.1f}) at {days} days",
    "effect.lasts": "The difference is still {left}.",
    "effect.fades": "The effect fades: the same customers show {early:.1f} points at {window} days and {left}.",
    "effect.delays": "Saves look like delays: the same customers show {early:.1f} points at {window} days, but {left}.",
    # Whether it pays
    "effect.figures": "{value:z,.1f} a customer ({low:z,.1f} to {high:z,.1f}) after {contacts:.2f} contacts each, "
    "on the lists of {first} to {last}",
    "effect.gains": "Over {days} days it pays for itself: it nets {figures}.",
    "effect.loses": "Over {days} days it loses money: it nets {figures}.",
    "effect.pays_unclear": "Whether it pays over {days} days is not yet clear: it nets {figures}.",
    "effect.gains_sooner": "Counted over only {days} days, it nets {figures}.",
    "effect.loses_at_once": "Over {days} days it loses money, even at one contact a customer.",
    "effect.wait": "At the assumed effect, an answer for {days} days takes {lists:count more list}.",
    "effect.unpriced": "Whether it pays is unknown: too few customers can be followed with their cost and value.",
    "effect.assumes": "Net gain assumes that a contact costs {cost}, and that a customer who stays is worth {value}.",
    "effect.one_figure": "{number:,.10g}",
    "effect.own_figure": "the customer's own {column}",
    "effect.newest_expected": "That is the past: the newest list, of {batch_date}, is expected to net {gain:,.0f} at "
    "the assumed save rate.",
    "effect.newest_matured": "The newest list with labels, of {batch_date}, does not pay: it nets {gain:,.0f} at the "
    "assumed save rate.",
    # Why a horizon is unknown, or known only in part
    "effect.no_list": "No list with a holdout has been released.",
    "effect.not_yet": "It needs labels through {through}, declared complete and read by `churnwatch evaluate`.",
    "effect.left_out.dropped": "The label feed no longer reaches back to {lists:count list}. Export further back.",
    "effect.left_out.doubted": "Labels are in doubt or missing on days that {lists:count list} would need. "
    "Run `churnwatch evaluate`, and look at the feed.",
    "effect.left_out.changed": "The label feed no longer gives the scored labels of {lists:count list}. "
    "Run `churnwatch evaluate`.",
    "effect.left_out.no_ids": "The ids of {lists:count list} are pruned or lost, and labels.ignore_case needs them.",
    "effect.left_out.undefined": "Churn is a whole label window with no event, and that is longer.",
    "effect.left_out.unread": "The label feed cannot be read. `churnwatch evaluate` says why.",
    # For whom
    "effect.groups.too_small": "The groups are too small to compare: each needs 30 customers in each arm.",
    "effect.groups.alike": "No group clearly responds more or less than the others within {days} days, which does "
    "not prove them alike.",
    "effect.groups.differ": "Groups respond differently within {days} days.",
    "effect.groups.one": "Where {column} is {label}, contact prevents {points:z.1f} points of churn, against "
    "{others:z.1f} for the rest.",
    "effect.groups.riskiest": "The riskiest are not the ones who respond: contact prevents {points:z.1f} points of "
    "churn in the riskiest third, against {others:z.1f} for the rest.",
    "effect.groups.left_out": "The groups leave out {lists:count list} whose rows are pruned, lost or damaged.",
}
