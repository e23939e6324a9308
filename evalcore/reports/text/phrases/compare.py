"""The sentences of `compare`."""

METRICS = {
    "metric.average_precision": "average precision",
    "metric.roc_auc": "ROC-AUC",
    "metric.brier": "Brier",
    "metric.precision": "precision at the cap",
    "metric.gain": "gain at the cap",
}

MODELS = {
    "model.champion": "the scores that were logged at the time",
    "model.shadow": "the logged column {column}",
    "model.logistic": "logistic regression",
    "model.boosting": "gradient-boosted trees",
    "model.factory": "{factory}",
    "model.without": "{model} without {features}",
    "model.random": "a random list, in expectation",
    "model.by_column": "ranking by {column}, {first} first",
}

FOLD_FAILURES = {
    "fold.no_shadow_column": "The frozen batch has no column {column!r}. Backfill that Sunday with it.",
    "fold.blank_shadow_column": "Over {most:.0%} of {column!r} is blank or outside 0 to 1. "
    "Log a probability for every customer.",
    "fold.no_baseline_column": "The frozen batch has no column {column!r}.",
    "fold.no_feature": "There is no feature to train on. Name some under [features], and backfill again.",
    "fold.cannot_load": "Cannot load {model}: {error}. Install it, or put it beside the config.",
    "fold.no_classifier": "Its factory returned a {returned}. "
    "Return a scikit-learn classifier that has predict_proba or decision_function.",
    "fold.raised": "It raised {error}. Fix the estimator or its factory.",
    "fold.bad_scores": "Some of its scores are not numbers. Check the estimator on blank and extreme values.",
    "fold.few_churners": "The training weeks hold {churners:,} churners in {rows:,} rows. Fitting and calibrating "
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

CONCLUSIONS = {
    "compare.winner": "On {tested}, {verdict} Promoting it is a person's decision.",
    "compare.all_worse": "Keep the champion: on {tested}, every challenger is worse.",
    "compare.none_better": "Keep the champion for now: on {tested}, no challenger is shown to be better.",
    "compare.none_completed": "No challenger completed a fold, so nothing was compared. Each one's failure says why.",
    "compare.test_batches": "the {count} test weeks to {last}",
    "compare.test_batch": "the test week {batch_date}",
    "compare.breaches": "It breaches the acceptance limit on {rules}.",
    "compare.and": "{first} and {second}",
    "compare.incomplete": "It did not complete every fold.",
    "compare.development": "This is a development result: an earlier comparison has seen these weeks, so confirm it on "
    "new ones.",
}

_LOAD_MORE = "Load earlier Sundays with `churnwatch backfill FROM TO`, or wait for more labels."
NOT_COMPARED = {
    "compare.not_run": "No model has run yet.",
    "compare.stopped": "The comparison stopped: {error}",
    "compare.no_challenger": "There is no challenger to compare: the config names no feature and no shadow column.",
    "compare.all_used": "Earlier comparisons have used every matured week, up to {last}.",
    "compare.nothing_matured": "Too little history: no clean batch has matured labels that can be trusted. "
    + _LOAD_MORE,
    "compare.new_champion": "Too little history: the champion, version {version}, has no matured batch yet. "
    "Wait for its first labels.",
    "compare.retrained": "The model is retrained as a routine, so the champion is whichever version scored each week, "
    "up to {version}.",
    "compare.short_history": "Too little history: a fold trains on labels known on its test Sunday, so on batches "
    "{days} days older or more. One fold takes {for_one} matured weeks in a row and {folds} take {for_all}; "
    "the store has {matured}. " + _LOAD_MORE,
}

NOTES = {
    "compare.fewer_folds": "Of the {asked} folds asked for, there are test Sundays with enough history for {folds}.",
    "compare.fewer_new_folds": "Of the {asked} folds asked for, there are test Sundays that no earlier comparison has "
    "used for {folds}.",
    "compare.left_out": "Left out for a broken batch or for missing or doubted labels: {batch_dates}.",
    "compare.other_versions": "Sundays scored by another version than {version} are not tested on.",
    "compare.no_churner": "The test week {batch_date} has no churner. "
    "It is left out of each metric that this leaves undefined.",
    "compare.only_churners": "The test week {batch_date} has only churners. "
    "It is left out of each metric that this leaves undefined.",
    "compare.few_outcomes": "The rarer outcome occurs in only {rows} test rows. "
    "On so few, the intervals are too narrow to trust.",
    "compare.after_contact": "People were contacted with no holdout. Those who were saved count as the champion's "
    "false alarms, which favours any challenger.",
    "compare.several_challengers": "Each of the {count} challengers has its own 2.5% chance to win by luck. "
    "Confirm a narrow win.",
    "compare.sampled": "A fold with over {rows:,} training rows learns from a weighted sample of that many.",
}

PHRASES = METRICS | MODELS | FOLD_FAILURES | RIVALS | CONCLUSIONS | NOT_COMPARED | NOTES
