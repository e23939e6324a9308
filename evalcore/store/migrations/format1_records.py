"""Rewrites the records of format 1 as format 2 has them.

It works on parsed JSON and imports no record class, so it keeps its meaning when those classes change. Each function
takes one old body and returns the new one. Format 1 stored English sentences, which become `verbatim` facts.
"""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

Body = dict[str, Any]
Rewrite = Callable[[Body], Body]

# Format 1 recorded every trigger's setting. Format 2 records those that the config sets.
TRIGGER_DEFAULTS = {
    **dict.fromkeys(["precision", "economics", "net_loss"], "pause"),
    **dict.fromkeys(["recall", "roc_auc", "baseline", "calibration", "slices", "early_warning"], "review"),
}
# The policy keys that format 1 lacked, by section, with the values that a config of that time has now.
_NEW_SOURCE_KEYS: Body = {
    **dict.fromkeys(["timezone", "time_unit", "success_file", "owner"]),
    "where": {},
    "escape": "quote",
}
_NEW_POLICY_KEYS: dict[str, Body] = {
    "batches": {**_NEW_SOURCE_KEYS, "date_column": None, "date_in_path": "%Y-%m-%d", "score_is": "probability"},
    "contact": {"thresholds": None, "columns": [], "exclude": None, "exclude_leavers": True, "shares_with": []},
    "compare": {"known_in_advance": []},
    "contact_log": _NEW_SOURCE_KEYS,
    "labels": {**_NEW_SOURCE_KEYS, "blind_days": 28, "ignore_case": False, "started_at": None},
    "schedule": {"every": "week", "on": None},
    "notify": {"summary_on": None, "summary_urls_env": "CHURNWATCH_SUMMARY_URLS"},
    "models": {"approval": "person"},
}

# The trigger that speaks for a finding, by its code. For the other codes, the action decides.
_RULE_OF_CODE = {
    **dict.fromkeys(["list_over_cap", "listed_under_threshold"], "bad_list"),
    **dict.fromkeys(["score_drift", "feature_drift", "new_category"], "drift"),
    **dict.fromkeys(["arm_ratio", "holdout_contacted", "contact_without_permit"], "contact_log"),
    **dict.fromkeys(["labels_receded", "labels_ahead", "labels_lost", "labels_empty", "labels_doubted"], "label_feed"),
    "late_delivery": "late_delivery",
    "unapproved_model": "unapproved_model",
}
_RULE_OF_ACTION = {"pause": "broken_batch", "review": "batch_review", "note": None}
_NOT_OVERRIDABLE = {"list_over_cap", "unapproved_model"}

# Why an estimate is undefined. Format 1 stored the phrase, and format 2 stores a code.
_CODE_OF_REASON = {
    "no row carries weight": "no_weight",
    "no listed row carries weight": "no_listed_weight",
    "no churner to rank": "no_churner_to_rank",
    "no churner to find": "no_churner_to_find",
    "only churners to rank": "only_churners",
    "needs both churners and others": "one_class",
    "the scores expect no churn": "no_expected_churn",
    "the scores do not vary": "constant_scores",
    "an arm has no event": "arm_without_event",
    "one customer gives no interval": "one_customer",
    "undefined in most resamples": "mostly_undefined",
    "there is no earlier clean batch": "no_earlier_batch",
    "too few customers are in both batches": "few_shared_customers",
    "the list is empty": "empty_list",
    "no listed customer is a holdout": "no_listed_holdout",
    "no listed customer carries weight": "no_pooled_weight",
    "there is no churner": "no_churner",
    "there is no churner and no list": "no_churner_or_list",
    "there is nothing to rank": "nothing_to_rank",
    "nobody is contacted": "nobody_contacted",
    "everybody in it was contacted": "all_contacted",
    "too few customers to tell": "small_group",
    "nobody scores this high": "nobody_this_high",
    "no holdout": "no_holdout",
    "each arm needs 30 customers with labels": "small_arm",
    "no released list has matured": "no_matured_list",
    "a baseline gives no probability": "no_probability",
    "it completed no fold": "no_fold",
}

_REFERENCE_BATCHES = 4


def parsed(text: str) -> Body:
    """A stored body, with a code for the reason of every estimate in it, however deep."""
    body: Body = json.loads(text, object_hook=_with_reason_code)
    return body


def _with_reason_code(part: Body) -> Body:
    is_estimate = {"value", "low", "high", "reason"} <= part.keys()
    if is_estimate and isinstance(part["reason"], str):
        return part | {"reason": _CODE_OF_REASON.get(part["reason"], part["reason"])}
    return part


def verbatim(text: str | None) -> Body | None:
    """A sentence as a fact that says just that."""
    return None if text is None else {"code": "verbatim", "values": {"text": text}}


def _worded(body: Body, *fields: str) -> Body:
    """The body with the sentence in each of these fields as a fact."""
    return body | {field: verbatim(body[field]) for field in fields}


def _with_items(body: Body, **rewrites: Callable[[Any], Any]) -> Body:
    """The body with every item of these lists rewritten."""
    return body | {field: [rewrite(item) for item in body[field]] for field, rewrite in rewrites.items()}


def _renamed(body: Body, old: str, new: str) -> Body:
    renamed = body | {new: body[old]}
    del renamed[old]
    return renamed


def dated(body: Body) -> Body:
    """Any record whose `sunday` is now its `batch_date`. A permit and a release need no more."""
    return _renamed(body, "sunday", "batch_date")


def unchanged(body: Body) -> Body:
    """A record whose shape is the same in both formats."""
    return body


def _finding(body: Body) -> Body:
    rule = _RULE_OF_CODE.get(body["code"], _RULE_OF_ACTION[body["action"]])
    return _worded(body, "message") | {"rule": rule, "overridable": body["code"] not in _NOT_OVERRIDABLE}


def _drift(body: Body) -> Body:
    return _worded(body, "reason")


def check(body: Body) -> Body:
    """The check of a batch."""
    return _with_items(dated(body), findings=_finding, feature_drift=_drift) | {
        "score_drift": _drift(body["score_drift"])
    }


def feed_reading(body: Body) -> Body:
    """A reading of the label feed."""
    return _with_items(body, findings=_finding)


def _measurement(body: Body) -> Body:
    """An early score's `top_yield` stays in its body, though no rule reads it any more."""
    return _worded(dated(body), "doubt")


def _policy_change(body: Body) -> Body:
    """The digest stays, since checks and scorecards name their policy by it."""
    policy = dict(body["policy"])
    policy["triggers"] = {key: value for key, value in policy["triggers"].items() if value != TRIGGER_DEFAULTS[key]}
    for section, new_keys in _NEW_POLICY_KEYS.items():
        old_keys = policy.get(section, {})
        if old_keys is not None:  # None is an optional section that was left out
            policy[section] = new_keys | old_keys
    return body | {"policy": policy}


def _reading(body: Body) -> Body:
    return _worded(dated(body), "text")


def _incident(body: Body) -> Body:
    return _with_items(_worded(dated(body), "summary"), findings=_finding, readings=_reading)


def _resume(body: Body) -> Body:
    return _worded(body, "evidence")


def _approval(body: Body) -> Body:
    return {field: value for field, value in body.items() if field != "reference"}


def _with_message(body: Body) -> Body:
    return _worded(body, "message")


def _contact_audit(body: Body) -> Body:
    return _with_items(body, notes=verbatim)


def _threshold(body: Body) -> Body:
    return _with_items(_renamed(_worded(body, "summary"), "sundays", "batch_dates"), weeks=dated)


def _effect(body: Body) -> Body:
    audit = _contact_audit(body["audit"]) if body["audit"] else None
    return _with_items(_worded(body, "summary"), looks=dated, findings=_finding) | {"audit": audit}


def _replay(body: Body) -> Body:
    return _with_items(_worded(body, "summary"), weeks=dated, events=_with_message)


def _fold(body: Body) -> Body:
    return _with_items(body, train_batches=dated) | {"test_batch": dated(body["test_batch"])}


def _limit(body: Body) -> Body:
    return _worded(body, "text")


def _fold_score(body: Body) -> Body:
    return _worded(body, "failure")


def _model_result(body: Body) -> Body:
    return _with_items(_worded(body, "description"), folds=_fold_score, acceptance=_limit)


def _rival(body: Body) -> Body:
    return _worded(_model_result(body), "summary", "failure")


def _comparison(body: Body) -> Body:
    comparison = _with_items(_worded(body, "summary", "failure"), folds=_fold, notes=verbatim)
    if body["champion"]:
        comparison["champion"] = _model_result(body["champion"])
    for rivals in ("challengers", "baselines"):
        comparison[rivals] = {name: _rival(rival) for name, rival in body[rivals].items()}
    return comparison


# For each table that holds several kinds: by the old kind, which was a class name, the new kind and its rewrite.
JOURNAL: dict[str, tuple[str, Rewrite]] = {
    "AlertChange": ("alert_change/1", _with_message),
    "Approval": ("approval/1", _approval),
    "Band": ("band/1", unchanged),
    "ContactAudit": ("contact_audit/1", _contact_audit),
    "DeploymentHold": ("deployment_hold/1", unchanged),
    "Incident": ("incident/1", _incident),
    "Override": ("override/1", unchanged),
    "PolicyChange": ("policy_change/1", _policy_change),
    "Pruning": ("pruning/1", unchanged),
    "Resume": ("resume/1", _resume),
    "RunFailure": ("run_failure/1", unchanged),
}
MEASUREMENTS: dict[str, tuple[str, Rewrite]] = {
    "EarlyScore": ("early_score/1", _measurement),
    "Scorecard": ("scorecard/1", _measurement),
}
ANALYSES: dict[str, tuple[str, Rewrite]] = {
    "Comparison": ("comparison/1", _comparison),
    "Effect": ("effect/1", _effect),
    "Replay": ("replay/1", _replay),
    "ThresholdAdvice": ("threshold/1", _threshold),
}


def journal(
    entries: Sequence[tuple[str, Body]], checks: Sequence[Body], releases: Sequence[Body]
) -> list[tuple[str, Body]]:
    """The whole journal as kinds and bodies, with the references that format 1 kept in approvals or derived.

    `entries` are of format 1. `checks` and `releases` are already of format 2, in the order recorded.
    """
    clean = _clean_batches(checks, releases)
    rewritten, pinned_versions = [], set()
    for old_kind, body in entries:
        kind, rewrite = JOURNAL[old_kind]
        rewritten.append((kind, rewrite(body)))
        if old_kind == "Approval" and body["reference"]:
            rewritten.append(("reference/1", _pinned_reference(body, clean)))
            pinned_versions.add(body["version"])
    for version in sorted({batch["version"] for batch in clean.values()} - pinned_versions):
        first = [batch for batch in clean.values() if batch["version"] == version][:_REFERENCE_BATCHES]
        if len(first) == _REFERENCE_BATCHES:
            rewritten.append(("reference/1", _formed_reference(version, first)))
    return rewritten + _feature_reference(rewritten)


def _feature_reference(entries: Sequence[tuple[str, Body]]) -> list[tuple[str, Body]]:
    """Format 1 held features against the approved version's reference. Format 2 takes the newest pin of any version.

    So that reference is pinned for the programme, unless it is the newest pin already or there is none.
    """
    approved = [body["version"] for kind, body in entries if kind == "approval/1"][-1:]
    references = [body for kind, body in entries if kind == "reference/1"]
    own = [reference for reference in references if reference["version"] in approved]
    pins = [reference for reference in references if "by" in reference]
    if not own or own[-1:] == pins[-1:]:
        return []
    return [("reference/1", own[-1] | {"version": None, "by": "churnwatch"})]


def _clean_batches(checks: Sequence[Body], releases: Sequence[Body]) -> dict[str, Body]:
    """By date, oldest first, the checks of record whose data is sound. That of record is the released or the latest."""
    released = {release["batch_date"]: release["check_id"] for release in releases}
    of_record = {}
    for body in checks:
        if released.get(body["batch_date"], body["id"]) == body["id"]:
            of_record[body["batch_date"]] = body
    return {
        day: body
        for day, body in sorted(of_record.items())
        if not any(finding["rule"] == "broken_batch" for finding in body["findings"])
    }


def _pinned_reference(approval: Body, clean: dict[str, Body]) -> Body:
    """In format 1, a clean file that was delivered after a pin took the pinned one's place."""
    check_ids = {day: clean[day]["id"] if day in clean else seen for day, seen in approval["reference"].items()}
    return {"at": approval["at"], "version": approval["version"], "checks": check_ids, "by": approval["by"]}


def _formed_reference(version: str, first: Sequence[Body]) -> Body:
    return {
        "at": max((body["at"] for body in first), key=datetime.fromisoformat),
        "version": version,
        "checks": {body["batch_date"]: body["id"] for body in first},
        "formed_through": first[-1]["batch_date"],
    }
