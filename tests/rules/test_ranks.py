"""Scores that are ranks: only their order counts, and nothing reads them as probabilities."""

from dataclasses import replace

import numpy as np
import pytest

from evalcore.errors import UsageError
from evalcore.reports.text.sentences import say
from evalcore.rules.contact.listing import policy_of
from evalcore.rules.scorecards.advice import Setting, advise
from evalcore.rules.scorecards.trial import Trial
from evalcore.stats.reasons import Reason
from tests.support.bench import Bench, Crowd
from tests.support.desk import customers, sunday, weekly

WEEKS = 11
SCALES = {
    "points": lambda chance: 100 * chance,
    "negative margins": lambda chance: np.log(chance / (1 - chance)) - 20,
    "long-tailed": lambda chance: (chance / (1 - chance)) ** 3,
}
OF_PROBABILITIES = ("brier", "brier_skill", "observed_expected")


def ranking(bench, threshold, **sections):
    return bench.set(batches={"score_is": "rank"}, contact={"threshold": float(threshold)}, **sections)


class Rescaled(Crowd):
    """The same customers, whose scores are exported on another scale."""

    def __init__(self, scale, **traits):
        super().__init__(**traits)
        self.scale = scale
        ranking(self, scale(0.25))

    def frame(self, fault=None):
        frame = super().frame(fault)
        return frame.assign(score=self.scale(frame["score"]))


def codes(check):
    return [finding.message.code for finding in check.pauses]


def deciles(frame):
    return frame.assign(score=np.ceil(frame["score"].rank(method="first") * 10 / len(frame)))


def advice_of(bench):
    past = []
    for check in bench.history.batches.values():
        card = bench.history.scorecards.get(check.id)
        if card:
            past.append((check.batch_date, bench.shelf.batches[check.id], bench.shelf.outcomes[card.outcomes_digest]))
    trial = Trial(past, policy_of(bench.config, bench.config.contact.threshold))
    return advise(trial, Setting(version="v1"), bench.at(WEEKS))


@pytest.fixture(scope="module")
def plain():
    crowd = Crowd()
    crowd.run_weeks(WEEKS)
    return crowd


@pytest.fixture(scope="module", params=SCALES)
def ranked(request):
    crowd = Rescaled(SCALES[request.param])
    crowd.run_weeks(WEEKS)
    return crowd


def test_a_monotone_transform_gives_the_same_lists_and_findings(plain, ranked):
    assert len(ranked.released_lists()) == WEEKS
    assert ranked.released_lists() == plain.released_lists()
    for week in range(WEEKS):
        ours, theirs = ranked.checked(week), plain.checked(week)
        assert [finding.code for finding in ours.findings] == [finding.code for finding in theirs.findings]
        assert (ours.eligible, ours.rank_correlation) == (theirs.eligible, theirs.rank_correlation)


def test_a_monotone_transform_gives_the_same_ranking_figures_and_no_others(plain, ranked):
    undefined = ranked.checked(0).expected_precision
    assert (undefined.value, undefined.reason) == (None, Reason.RANKS)
    assert ranked.checked(0).expected_gain == undefined
    for week in range(WEEKS - 5):
        ours, theirs = ranked.card(week), plain.card(week)
        assert ours.metrics == replace(theirs.metrics, **dict.fromkeys(OF_PROBABILITIES, undefined))
        assert ours.slices == tuple(replace(group, predicted=None) for group in theirs.slices)
        assert (ours.baselines, ours.summary, ours.counts) == (theirs.baselines, theirs.summary, theirs.counts)
        assert ranked.early(week).summary == plain.early(week).summary
        assert not ranked.shelf.curves[ours.check_id].reliability


def test_a_monotone_transform_gives_the_same_alerts_less_those_on_calibration(plain, ranked):
    expected = plain.alerts(WEEKS)
    del expected["calibration"], expected["slices"]
    assert ranked.alerts(WEEKS) == expected


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_a_monotone_transform_gives_the_same_advice(scale):
    frames = list(weekly([0.5] * 4))
    plain, ranked = Bench().set(contact={"threshold": 0.01, "cap": 900}), Bench().set(contact={"cap": 900})
    plain.backfill(frames)
    ranking(ranked, scale(0.01)).backfill([frame.assign(score=scale(frame["score"])) for frame in frames])
    ours, theirs = advice_of(ranked), advice_of(plain)
    assert scale(0.05) < ours.recommended <= scale(0.6)
    assert (ours.best.size, ours.best.gain, ours.best.advantage) == (200, theirs.best.gain, theirs.best.advantage)


def test_a_failing_model_is_stopped_in_the_same_week_on_any_scale():
    def weeks_until_paused(bench, scale):
        for week, frame in enumerate(weekly([0.5] * 6 + [0.02] * 10)):
            bench.check(week, frame.assign(score=scale(frame["score"])))
            bench.evaluate(week + 1)
            if bench.incidents:
                return week, bench.incidents
        return None

    scale = SCALES["negative margins"]
    expected = weeks_until_paused(Bench(), lambda chance: chance)
    assert expected[1] in (["early_stop"], ["precision"])
    assert weeks_until_paused(ranking(Bench(), scale(0.25)), scale) == expected


def test_deciles_are_scored_and_get_a_whole_number_as_advice():
    crowd = ranking(Crowd(customers=3000), 3).set(contact={"cap": 2000})
    for week in range(WEEKS):
        assert crowd.check(week, deciles(crowd.frame())).clean
        crowd.pass_week()
    crowd.evaluate(WEEKS)
    assert crowd.card(0).metrics.roc_auc.value > 0.7
    assert advice_of(crowd).recommended in (9, 10)


def test_a_group_may_have_a_negative_threshold():
    bench = ranking(Bench(), -1, features={"categorical": ["plan"]})
    bench.set(contact={"thresholds": {"column": "plan", "values": {"gold": -10}}})
    frame = customers(0, 100, plan=["gold", "basic"] * 50).assign(score=-np.arange(100.0))
    bench.check(0, frame)
    assert set(bench.shelf.inspections[1].ids) == {"c0", "c1", "c2", "c4", "c6", "c8", "c10"}


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (lambda scores: -scores, "reversed_scores"),
        (lambda scores: np.roll(scores, 1), "misjoined_scores"),
        (lambda scores: scores * 0 - 3, "collapsed_scores"),
        (lambda scores: scores / 100 - 20, "collapsed_scores"),
        (lambda scores: np.append(scores[1:], np.inf), "invalid_values"),
    ],
)
def test_faults_in_negative_margins_pause(fault, code):
    crowd = Rescaled(SCALES["negative margins"])
    crowd.run_weeks(3)
    frame = crowd.frame()
    assert code in codes(crowd.check(3, frame.assign(score=fault(frame["score"].to_numpy()))))


def test_ranks_that_are_never_under_half_are_not_taken_for_a_confidence():
    assert ranking(Bench(), 0.8).check(0, customers(0).eval("score = 0.5 + score / 2")).clean


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda frame: frame.eval("score = 100 * score"), "invalid_values.score"),
        (lambda frame: frame.eval("score = score - 0.5"), "invalid_values.score"),
        (deciles, "invalid_values.score"),
        (lambda frame: deciles(frame).eval("score = score / 10"), "score_is_rank"),
        (lambda frame: deciles(frame).eval("score = (score - 1) / 10"), "score_is_rank"),
    ],
)
def test_ranks_read_as_probabilities_pause_and_name_the_key(change, code):
    check = Bench().check(0, change(customers(0)))
    assert codes(check) == [code]
    assert "batches.score_is" in say(check.pauses[0].message)


def test_a_list_of_certain_scores_claims_no_precision():
    check = Bench().check(0, deciles(customers(0)).eval("score = score / 10"))
    assert (check.expected_precision.value, check.expected_precision.reason) == (None, Reason.CERTAIN_SCORES)
    assert check.expected_gain.value is None


@pytest.mark.parametrize(
    ("kind", "sections", "key"),
    [
        ("probability", {"contact": {"threshold": 70}}, "contact.threshold"),
        ("probability", {"contact": {"thresholds": {"column": "plan", "values": {"a": -1}}}}, "thresholds.values.a"),
        ("rank", {"economics": {"value": {"column": "ltv"}}}, "economics.value"),
        ("rank", {"compare": {"primary_metric": "brier"}}, "compare.primary_metric"),
    ],
)
def test_the_config_refuses_what_the_kind_of_score_rules_out(kind, sections, key):
    with pytest.raises(UsageError, match=f"{key}.*batches.score_is"):
        Bench().set(batches={"score_is": kind}, features={"categorical": ["plan"]}, **sections)


@pytest.mark.parametrize("threshold", [np.nan, np.inf])
def test_a_threshold_for_ranks_must_be_finite(threshold):
    with pytest.raises(UsageError, match=r"contact\.threshold"):
        ranking(Bench(), threshold)


@pytest.fixture
def retrained():
    crowd = Rescaled(SCALES["negative margins"]).set(models={"approval": "automatic"})
    crowd.run_weeks(2)
    crowd.version = "v2"
    return crowd


def test_a_new_version_on_the_same_scale_approves_itself(retrained):
    assert not retrained.check_now().pauses
    assert retrained.open


@pytest.mark.parametrize("move", ["score + 2", "score - 2", "score / 100"])
def test_a_new_version_on_another_scale_waits_for_a_person_and_offers_its_threshold(retrained, move):
    unmoved = retrained.frame()
    frame = unmoved.eval(f"score = {move}")
    check = retrained.check(2, frame)
    assert (codes(check), retrained.open) == (["unapproved_model.scale"], False)
    offered = check.pauses[0].message.values["matching"]
    usual = (unmoved["score"] >= retrained.config.contact.threshold).sum()
    assert (frame["score"] >= offered).sum() == pytest.approx(usual, rel=0.2)
    assert retrained.status(2).next_command.arguments == ("v2", "--threshold", repr(offered))


def test_a_change_from_ranks_to_probabilities_is_no_collapse():
    crowd = Rescaled(SCALES["points"])
    crowd.run_weeks(2)
    crowd.scale = lambda chance: chance
    crowd.set(batches={"score_is": "probability"}, contact={"threshold": 0.25})
    assert crowd.check_now().clean


@pytest.mark.parametrize(
    ("events", "doubt"),
    [(lambda ids: ids, "labels.most_rows"), (lambda ids: "x" * 30 + ids[:5] * 2, "labels.no_match")],
)
def test_a_wrong_label_feed_is_doubted_with_no_probability_to_go_by(events, doubt):
    bench = ranking(Bench(), -1)
    frame = customers(0).eval("score = score - 1.3")
    bench.events = [(customer, bench.at(0, day=1 + n % 25)) for n, customer in enumerate(events(frame["customer_id"]))]
    bench.backfill([frame])
    assert doubt in repr(bench.history.scorecards[bench.history.batches[sunday(0)].id].doubt)
