"""Ranks through the store, the analyses and the pages."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from evalcore.errors import UsageError
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact.decisions import approve
from evalcore.rules.batch import Batch, customer_keys
from evalcore.stats.reasons import Reason
from evalcore.store.frozen import freeze_batch, thaw_batch
from tests.reports.pages import FIRST, render, text_of
from tests.support.comparing import SHADOW, challengers, compared, page_of, with_history
from tests.support.team import Team


def margins(chances):
    return np.log(chances / (1 - chances)) - 20


def use_ranks(team, lowest):
    team.edit('score = "score"', 'score = "score"\nscore_is = "rank"')
    team.edit("threshold = 0.25", f"threshold = {lowest}")


def test_a_frozen_batch_keeps_its_kind_and_a_probability_keeps_its_digest(team):
    ids = pa.array(["a", "b"], pa.large_string())
    chances = Batch(ids, customer_keys(ids), np.array([0.25, 0.5]))
    ranks, files = replace(chances, score_is="rank"), team.programme.store.files
    assert chances.digest() == "5c57e797dae2faabeb706cc2af55a88c" != ranks.digest()
    for batch in (chances, ranks):
        freeze_batch(files, batch, batch.digest())
        assert thaw_batch(files, batch.digest(), ()).score_is == batch.score_is


def test_approve_takes_any_threshold_only_for_ranks(team):
    with pytest.raises(UsageError, match=r"batches\.score_is"):
        approve(team.programme, team.at(), "v1", by="ana", threshold=-21.5)
    use_ranks(team, -20)
    assert approve(team.programme, team.at(), "v1", by="ana", threshold=-21.5).threshold == -21.5
    with pytest.raises(UsageError, match="finite"):
        approve(team.programme, team.at(), "v1", by="ana", threshold=float("nan"))


def test_compare_and_threshold_read_margins_as_they_read_probabilities(tmp_path, no_pages):
    settings = challengers('"logistic"', SHADOW)
    plain, ranked = (Team(tmp_path / name, customers=1200) for name in ("plain", "ranked"))
    use_ranks(ranked, margins(0.25))
    with_history(plain, settings=settings, change=lambda frame: frame.assign(shadow=frame["score"]))
    with_history(
        ranked,
        settings=settings,
        change=lambda frame: frame.assign(shadow=100 * frame["score"], score=margins(frame["score"])),
    )

    ours, theirs = compared(ranked), compared(plain)
    pairs = [(ours.champion, theirs.champion), (ours.challengers["logistic"], theirs.challengers["logistic"])]
    for model, expected in pairs:
        assert {**model.metrics, "brier": None} == {**expected.metrics, "brier": None}
        assert model.metrics["brier"].mean.reason == Reason.RANKS
        assert [limit.rule for limit in model.acceptance] == ["precision", "recall"]
    shadow = ours.challengers["shadow"]
    assert shadow.delta["roc_auc"].value == 0
    assert shadow.list_size == pytest.approx(ours.champion.list_size, rel=0.1)
    assert shadow.delta["brier"].reason == Reason.RANKS
    assert "Predicted" not in page_of(ranked, ranked.at(hour=3))

    advice, expected = (threshold(team.programme, team.at(hour=3)).result for team in (ranked, plain))
    assert (advice.current.size, advice.current.gain) == (expected.current.size, expected.current.gain)
    assert len(advice.curve) > 5
    assert all(candidate.threshold < -15 for candidate in advice.curve)


def test_the_pages_of_margins_show_their_scale_and_no_calibration(tmp_path):
    team = Team(tmp_path, customers=600)
    use_ranks(team, -21)
    with_history(team, weeks=5, settings="", change=lambda frame: frame.assign(score=margins(frame["score"])))
    render(team)
    page = text_of(team, FIRST)
    assert Reason.RANKS in page
    assert re.search(r"−2\d −2\d", page)  # the histogram's ticks
    assert "Reliability" not in page
    assert "Calibration" not in text_of(team, "index.html")
