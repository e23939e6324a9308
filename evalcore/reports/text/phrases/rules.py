"""The sentences that the rules share."""

COMMON = {
    "verbatim": "{text}",
    "together": "{parts}",
    "and_more": "And {count:,} more.",
    "names": "{names}. {more}",
    "nothing_to_judge": "Nothing to judge yet.",
    "labels_in_doubt": "The labels of {batch_date} are in doubt: {doubt}.",
    "resume_account": "Cause: {cause}. Fix: {fix}. Evidence: {evidence}",
    "run_failure": "The {flow} run failed: {reason}",
}


POOLS = {
    "its_floor": "its floor",
    "versions.one": "The lists came from model {names!r}.",
    "versions.several": "The lists came from models {names!r}.",
    "versions.range": "The lists came from {count} models, from {first!r} to {last!r}.",
    "record": "Model {version!r} has {batches:count batch} that passed, {matured} of them with trusted labels.",
    "record.of_others": "Those lists came from the versions before it.",
    "record.none": "Model {version!r} has scored no sound batch yet, so nothing is known of it.",
    "record.paused": "It was in use when contact paused for its performance, in incident {incidents}.",
    "pool.waiting": "Needs {batches:count matured batch}.",
    "pool.unknown": "{figure} is unknown: {reason}.",
    "pool.reading": "{figure} over the {batches:count batch} to {batch_date} is {value:.2f}, and {of} is {limit:.2f}. "
    "{aside}",
    "pool.after_contact": "{reading} People were contacted with no holdout, so that proves nothing.",
    "resume.approved": "Model {version!r} is approved.",
    "resume.corrected_labels": "With corrected labels: {reading}",
    "resume.record": "Model {version!r}: {reading}",
    "resume.within_chance": "{reading} That is within chance of the limit.",
    "resume.short_record": "Model {version!r} has {batches:count matured batch}.",
    "resume.too_soon": "{batches} of the batches since the incident have matured. "
    "Enough can be there on {earliest} at the earliest.",
}

LABELS = {
    "trust.accept": "If the feed is right, run `churnwatch evaluate --accept-labels`.",
    "trust.kept": "Labels that were trusted stay as they are, as the feed is now in doubt from {batch_date}: {reason}.",
    "trust.doubted": "The labels of {batch_date} are in doubt, and judge no model: {reason}.",
    "trust.several_doubted": "The labels of {batches} batches from {batch_date} are in doubt, and judge no model: "
    "{reason}.",
}


CAUSES = {
    "cause.no_labels": "Its labels are overdue or in doubt.",
    "cause.model_unseen": "Without trusted labels, nothing shows whether it works.",
    "cause.bad_list": "The list breaks the cap, the threshold or the cooldown.",
    "cause.batch_passed": "The batch passed every check of its data.",
    "cause.batch_failed": "The batch itself failed its checks, before any outcome was known.",
    "cause.unapproved": "The scores come from model {version!r}, which nobody had approved.",
    "cause.model_changed": "The model changed from {old!r} to {new!r}.",
    "cause.scores_changed": "The scores changed too. Bad inputs or the scoring job can both do that.",
    "cause.scores_steady": "The version is unchanged, and its scores look like the reference's.",
    "cause.scores_not_compared": "The scores were not compared: {reason}.",
    "cause.others_moved": "Columns with no fault have moved too: {columns}",
    "cause.rows_changed": "The number of customers changed, which may be real.",
    "cause.no_other_moved": "No column without a fault has moved.",
    "cause.not_compared": "No feature could be compared with a reference.",
    "cause.reads_no_labels": "No label bears on this finding.",
    "cause.nothing_matured": "No batch had matured.",
    "cause.batches_passed": "The verdict rests on {batches:count batch}, and no check of them failed.",
    "cause.untidy": "The batches passed, but with a finding: {finding}",
    "cause.churn": "Churn is {churn:.1%}, against {usual:.1%} in the reference batches.",
    "cause.labels_left_out": "The labels of {batch_date} are in doubt, and were left out: {doubt}.",
    "cause.lost_events": "Lost or extra events would look the same.",
    "cause.feed_covers": "It covers every window behind the verdict, and none of them is in doubt.",
    "cause.columns_moved": "These columns moved in at least half of the batches: {columns}",
    "cause.steady": "No column has moved for long.",
    "cause.steady_churn": "No column has moved for long, "
    "and churn is within a factor of {factor:g} of the reference's.",
    "cause.lift_fell": "Its lists no longer churn enough more than the other customers.",
    "cause.new_reasons": "No column has moved, but customers may have begun to leave for reasons that none shows.",
    "cause.lift_ignores_feed": "The lists are held against all customers of the same days, so lost events cancel out.",
    "cause.ranks_worse": "It ranks worse than it did. {reading}",
    "cause.ranks_as_before": "Its ranking is not shown to be worse. {reading}",
    "cause.never_met": "Its ranking is not shown to be worse, so it may never have met this limit. {reading}",
    "cause.no_list_pays": "Not even a perfect list would pay.",
    "cause.cost_over_worth": "A contact costs at least what a certain churner is worth.",
    "cause.weak_offer": "By the holdout, the offer keeps too few customers to cover its cost.",
    "cause.break_even": "At these costs a list needs a precision of {break_even:.2f} to pay.",
}

PHRASES = COMMON | POOLS | LABELS | CAUSES
