import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from evalcore.reports.text.sentences import worded
from evalcore.rules.records.facts import Fact, fact
from evalcore.stats import paired_bootstrap
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason
from evalcore.store.codec import decode, encode, plain


@pytest.mark.parametrize("kind", [Estimate, Difference])
def test_every_reason_is_stored_as_a_code_and_shown_as_its_phrase(kind):
    for reason in Reason:
        stored = encode(kind(reason=reason))
        assert json.loads(stored)["reason"] == reason.name.lower()
        assert decode(kind, stored).reason is reason
        assert plain(worded(decode(kind, stored)))["reason"] == reason.value


def test_a_known_phrase_is_taken_for_its_reason_when_written_and_when_read():
    assert plain(Estimate(reason="the list is empty"))["reason"] == "empty_list"
    assert decode(Estimate, '{"reason": "the list is empty"}').reason is Reason.EMPTY_LIST


@pytest.mark.parametrize("text", ["a phrase that no code stands for", "", None])
def test_any_other_stored_reason_comes_back_as_it_was(text):
    assert plain(Estimate(reason=text))["reason"] == text
    assert decode(Estimate, json.dumps({"reason": text})).reason == text


def test_a_caller_of_the_bootstrap_sees_the_phrase_however_it_is_printed():
    result = paired_bootstrap([1], [0.5], [0.5], ["a"])["roc_auc"]
    phrase = "needs both churners and others"
    assert result.reason == str(result.reason) == f"{result.reason}" == phrase
    assert f"reason={phrase!r}" in repr(result)
    assert json.loads(json.dumps(asdict(result)))["reason"] == phrase


def test_the_bootstrap_needs_no_pydantic():
    code = "import sys; from evalcore.stats import paired_bootstrap; assert 'pydantic_core' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_reason_in_a_fact_is_stored_as_a_code_too():
    stored = encode(fact("effect.too_early", reason=Reason.SMALL_ARM))
    assert json.loads(stored)["values"] == {"reason": {"reason": "small_arm"}}
    assert decode(Fact, stored).values["reason"] is Reason.SMALL_ARM
