"""The sentences of the three answers that open the index and make up the summary."""

PHRASES = {
    # Is contact on?
    "answer.open": "Contact is open",
    "answer.open_by_override": "Contact is open, by override",
    "answer.paused": "Contact is paused",
    "answer.closed": "Contact is closed",
    "answer.handed_out": "The sender may contact {customers:count customer} from the list of {batch_date}.",
    "answer.withheld": "The cap or the cooldown, as they are now, keep back {customers:,} more.",
    "answer.withdrawn": "{customers:,} more have left or been excluded since the check.",
    "answer.withdrawn_one": "1 more has left or been excluded since the check.",
    "answer.incident": "Incident {incident}, since {day}: {title}.",
    # Is the model getting worse?
    "answer.model.fine": "No sign of it",
    "answer.model.look": "It may be",
    "answer.model.failing": "Yes",
    "answer.model.unknown": "It cannot be told now",
    "answer.title": "{title}.",
    "answer.unconfirmed": "Not yet confirmed: {title}.",
    "answer.under_floor": "Precision reads under its floor, but chance could explain that.",
    "answer.precision": "Precision, the share of the list who churn if left alone, is {figure} over the "
    "{batches:count batch} to {batch_date}. Its floor is {floor:.2f}.",
    "answer.precision_after_contact": "Precision, the share of the list who churned even after contact, is {figure} "
    "over the {batches:count batch} to {batch_date}. Its floor is {floor:.2f}.",
    "answer.projected": "From the first days of the lists to {batch_date}, precision is projected at {figure}. "
    "Its floor is {floor:.2f}. That is not yet a measurement.",
    "answer.figure": "{value:.2f} ({low:.2f} to {high:.2f})",
    "answer.untouched": "Of the {listed:,} listed, it rests on the {rows:,} who were not contacted.",
    "answer.no_verdict": "That is no verdict: contact, the season or too few customers could explain it.",
    # Is the programme paying?
    "answer.pays": "Yes, over {days} days",
    "answer.loses": "No, it loses money over {days} days",
    "answer.loses_at_these_costs": "No, not at these costs",
    "answer.paid": "It has paid over {days} days, but a recent list does not",
    "answer.may_lose": "It may not be",
    "answer.pays_unknown": "The holdout cannot tell yet",
    "answer.pays_sooner": "It pays over {sooner} days, and over {days} the holdout cannot tell yet",
    "answer.pays_stale": "It paid over {days} days, but that result is old",
    "answer.pays_uncounted": "It may be: repeat contacts are still to be counted",
    "answer.nets": "By the holdout, each customer contacted nets {value:z,.1f} ({low:z,.1f} to {high:z,.1f}) over "
    "{days} days, after {contacts:.2f} contacts each.",
    "answer.nets_at_one_contact": "By the holdout, each customer contacted nets {value:z,.1f} ({low:z,.1f} to "
    "{high:z,.1f}) over {days} days, counting only one contact each.",
    "answer.as_of": "That is as of {day}, on the lists of {first} to {last}.",
    "answer.lists_to": "That is on the lists to {last}.",
    "answer.matured_since": "Since then {lists:count more list} matured: `churnwatch effect` brings it up to date.",
    "answer.run_effect": "`churnwatch effect` counts every contact, and follows the customers for longer.",
    "answer.expected": "Expected, not observed: the list of {batch_date} should net {gain:z,.0f}, if its scores are "
    "calibrated and {save_rate:.0%} of contacted churners stay.",
    "answer.expected_matured": "Expected, not observed: the list of {batch_date} nets {gain:z,.0f}, if "
    "{save_rate:.0%} of contacted churners stay.",
    "answer.no_holdout": "No customer is held out, so what contact achieves cannot be measured.",
    "answer.holdout_waiting": "Too few held-out customers have matured labels so far.",
}
