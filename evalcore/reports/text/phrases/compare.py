"""The sentences of `compare`."""

METRICS = {
    "metric.average_precision": "average precision",
    "metric.roc_auc": "ROC-AUC",
    "metric.brier": "Brier",
    "metric.precision": "list precision",
    "metric.gain": "list gain",
}

MODELS = {
    "model.champion": "the scores that were logged at the time",
    "model.shadow": "the logged column {column}",
    "model.logistic": "logistic regression",
    "model.boosting": "gradient-boosted trees",
    "model.factory": "{factory}",
    "model.without": "{model} without {features}",
    "model.random": "a random list",
    "model.by_column": "ranking by {column}, {first} first",
}

FOLD_FAILURES = {
    "fold.no_shadow_column": "The frozen batch has no column {column!r}. Backfill that batch with it.",
    "fold.blank_shadow_column": "Over {most:.0%} of {column!r} is blank or outside 0 to 1. "
    "Log a probability for every customer.",
    "fold.no_baseline_column": "The frozen batch has no column {column!r}.",
    "fold.no_feature": "There is no feature to train on. Name some under [features], and backfill again.",
    "fold.cannot_load": "Cannot load {model}: {error}. Install it, or put it beside the config.",
    "fold.no_classifier": "Its factory returned a {returned}. "
    "Return a scikit-learn classifier that has predict_proba or decision_function.",
    "fold.raised": "It raised {error}. Fix the estimator or its factory.",
    "fold.bad_scores": "Some of its scores are not numbers. Check the estimator on blank and extreme values.",
    "fold.few_churners": "The training batches hold {churners:,} churners in {rows:,} rows. Fitting and calibrating "
    "each take {fewest} churners and {fewest} others. Backfill more history, or widen compare.train_weeks.",
}

RIVALS = {
    "rival.better": "{name} is better: {evidence}",
    "rival.worse": "{name} is worse: {evidence}",
    "rival.cannot_tell": "Cannot tell whether {name} is better: {evidence} That does not show them to be equal.",
    "rival.no_interval": "Cannot tell whether {name} is better: {metric} has no interval ({reason}).",
    "rival.not_compared": "{name} could not be compared.",
    "rival.differs": "its {metric} differs from the champion's by {value} (95% interval {low} to {high}).",
    "rival.differs_lower_better": "its {metric} differs from the champion's by {value} "
    "(95% interval {low} to {high}; lower is better).",
    "rival.signed": "{value:+,.{decimals}f}",
    "rival.seeds_disagree": "That is the mean of {seeds} seeds, of which {differing} alone would give another verdict.",
    "rival.failed_every_fold": "It failed in every fold, last on {batch_date}. {failure}",
    "rival.failed_some_folds": "It failed in {failed} of {folds} folds, last on {batch_date}. {failure}",
}

LEAKS = {
    "rival.withheld": "{name} is too good to be true, so it gets no verdict and no export. {evidence} {remedy}",
    "leak.certain": "{column!r} gives the outcome away: where {group}, {churn:.0%} of customers churned, against "
    "{elsewhere:.0%} of the others. That is {share:.0%} of all churners.",
    "leak.early": "{column!r} marks customers long before they leave: where {group}, {first:.0%} churned in that "
    "batch's window, and {later:.0%} of those who remained in a later one, against {elsewhere:.0%} of the others.",
    "leak.blank": "it is blank",
    "leak.filled": "it is not blank",
    "leak.at_least": "it is {value:g} or more",
    "leak.at_most": "it is {value:g} or less",
    "leak.one_of": "it is {values!r}",
    "leak.among": "it is {values!r} or one of {more:,} more values",
    "leak.best_scored": "it and the other features give the highest scores",
    "leak.mend_features": "Such a value is usually written after the customer has left. Add {columns!r} to this "
    "challenger's `drop`, or rebuild the batches with each value as it stood on its batch date and backfill them. "
    "If it really is known by then, add it to `compare.known_in_advance`.",
    "leak.mend_shadow": "Such scores were usually made afterwards, or by a model that had seen these labels. Log "
    "{columns!r} on the batch date, and compare on those batches. If it really was, add it to "
    "`compare.known_in_advance`.",
}

STEPS = {
    "step.export": "Write the winner, refitted on all the labels that were known at this comparison.",
    "step.deploy": "Have your pipeline score with {file}.",
    "step.log_shadow": "Have your pipeline write {model} as the score.",
    "step.score": "{deploy} {naming}",
    "step.name_version": "It must write {version} in the column {column!r}.",
    "step.no_version": "The batches name no model version, so the approval below sets only the threshold, and there "
    "is nothing to roll back to. To tell the two models apart, set `batches.model_version` first.",
    "step.approve": "When its first batch is delivered, and not before, approve it. Put your own name for NAME.",
    "step.check": "Check that batch.",
    "step.no_threshold": "Do not put it to use yet: no list of its scores is shown to pay, so it has no threshold.",
    "step.compare_again": "Compare again, for a winner that can be exported and approved.",
    "step.compare_current": "Compare with the model that is now in use.",
    "champion.succeeded": "The winner has since been approved as {current}, and has replaced the champion, {champion}.",
    "champion.rolled_back": "The champion of this comparison, {champion}, has since been rolled back. The model in "
    "use is {current}, which was not compared here.",
    "champion.replaced": "The champion of this comparison, {champion}, has since been replaced by {current}, which "
    "was not compared here.",
}

CONCLUSIONS = {
    "compare.withheld": "Too good to be true, so not judged: {names}. The outcome leaks through {columns!r}.",
    "compare.winner": "On {tested}, {verdict} Promoting it is a person's decision.",
    "compare.all_worse": "Keep the champion: on {tested}, every challenger is worse.",
    "compare.none_better": "Keep the champion for now: on {tested}, no challenger is shown to be better.",
    "compare.none_completed": "No challenger completed a fold, so nothing was compared. Each one's failure says why.",
    "compare.test_batches": "the {count} test batches to {last}",
    "compare.test_batch": "the test batch {batch_date}",
    "compare.breaches": "It breaches the acceptance limit on {rules}.",
    "compare.and": "{first} and {second}",
    "compare.incomplete": "It did not complete every fold.",
    "compare.development": "This is a development result: an earlier comparison has seen these batches, so confirm "
    "it on new ones.",
}

_LOAD_MORE = "Load earlier batches with `churnwatch backfill FROM TO`, or wait for more labels."
NOT_COMPARED = {
    "compare.not_run": "No model has run yet.",
    "compare.stopped": "The comparison stopped: {error}",
    "compare.no_challenger": "There is no challenger to compare: the config names no feature and no shadow column.",
    "compare.all_used": "Earlier comparisons have used every matured batch, up to {last}.",
    "compare.nothing_matured": "Too little history: no clean batch has matured labels that can be trusted. "
    + _LOAD_MORE,
    "compare.new_champion": "Too little history: the champion, version {version}, has no matured batch yet. "
    "Wait for its first labels.",
    "compare.retrained": "The model is retrained as a routine, so the champion is whichever version scored each batch, "
    "up to {version}.",
    "compare.short_history": "Too little history: a fold trains on labels known on its test date, so on batches "
    "{days} days older or more. One fold takes {for_one} matured batches in a row and {folds} take {for_all}; "
    "the store has {matured}. " + _LOAD_MORE,
}

NOTES = {
    "compare.group_ranks": "contact.thresholds are on the scale of the champion's ranks, so each challenger lists by "
    "one threshold. Set them anew before you put a challenger to use.",
    "compare.no_threshold": "In {without} of {folds:count fold}, {name} lists nobody and gains 0: its training batches "
    "did not prove that any list pays.",
    "compare.cannot_list": "Left out of precision and gain, as they were stored without a column that the contact "
    "policy now names: {batch_dates}. Backfill them with it.",
    "compare.cold_start": "Too few batches come before the first test batch to fill the cooldown. So the first lists "
    "are those of a programme's start, and better than later ones will be.",
    "compare.leaky_figures": "The figures of a challenger that leaks are shown as evidence. They will not hold in use.",
    "compare.shorter_lists": "{name} lists {size:,.0f} customers where the champion lists {champion_size:,.0f}, and a "
    "shorter list is more precise as a rule. Look at the gain before you promote it.",
    "compare.fewer_folds": "Of the {asked} folds asked for, there are test batches with enough history for {folds}.",
    "compare.fewer_new_folds": "Of the {asked} folds asked for, there are test batches that no earlier comparison has "
    "used for {folds}.",
    "compare.left_out": "Left out for a broken batch or for missing or doubted labels: {batch_dates}.",
    "compare.other_versions": "Batches scored by another version than {version} are not tested on.",
    "compare.no_churner": "The test batch {batch_date} has no churner. "
    "It is left out of each metric that this leaves undefined.",
    "compare.only_churners": "The test batch {batch_date} has only churners. "
    "It is left out of each metric that this leaves undefined.",
    "compare.few_outcomes": "The rarer outcome occurs in only {rows} test rows. "
    "On so few, the intervals are too narrow to trust.",
    "compare.after_contact": "People were contacted with no holdout. Those who were saved count as the champion's "
    "false alarms, which favours any challenger.",
    "compare.several_challengers": "Each of the {count} challengers has its own 2.5% chance to win by luck. "
    "Confirm a narrow win.",
    "compare.sampled": "A fold with over {rows:,} training rows learns from a weighted sample of that many.",
}

PHRASES = METRICS | MODELS | FOLD_FAILURES | RIVALS | LEAKS | STEPS | CONCLUSIONS | NOT_COMPARED | NOTES
