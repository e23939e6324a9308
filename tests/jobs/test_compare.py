from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from threadpoolctl import threadpool_info

from evalcore.config.file import load_config
from evalcore.errors import Refused
from evalcore.jobs.analyses import compare as job
from evalcore.jobs.analyses.compare_fold import one_thread
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.programme import Programme
from evalcore.rules.records.comparisons import METRICS
from evalcore.rules.records.facts import fact
from evalcore.rules.records.journal import Band, Incident
from evalcore.rules.schedule import WEEK
from evalcore.rules.scorecards.pools import standards
from evalcore.stats import paired_bootstrap
from evalcore.stats.reasons import Reason
from evalcore.store.database import open_store
from evalcore.store.frozen import thaw_batch, thaw_outcomes
from examples import online_retail
from tests.support.comparing import QUICK, SHADOW, challengers, compared, facts_in, stored, weak_champion, with_history
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("no_pages")


def test_a_better_challenger_wins_and_every_part_of_the_result_is_there(team):
    blind = (
        '{ name = "blind", model = "logistic", drop = ["login_days", "usage_drop", "complaints", "support_rating"] }'
    )
    with_history(team, settings=challengers('"logistic"', '"boosting"', SHADOW, blind), change=weak_champion)
    result = compared(team)
    verdicts = {name: rival.verdict for name, rival in result.challengers.items()}
    assert verdicts == {"logistic": "better", "boosting": "better", "shadow": "better", "blind": "worse"}
    assert (result.winner, result.development) == ("shadow", False)
    assert facts_in(result.summary)["rival.better"]["name"] == "shadow"
    for rival in result.challengers.values():
        assert list(rival.delta) == list(METRICS)
        defined = [delta for metric, delta in rival.delta.items() if metric != "precision"]
        assert rival.delta["precision"].reason == Reason.EMPTY_LIST  # no score of the champion reaches its threshold
        assert all(delta.low <= delta.high and delta.resamples == 200 for delta in defined)
        assert rival.mcnemar.customers == result.folds[-1].rows
        assert {group.column for group in rival.slices} == {"plan", "tenure_days"}
        assert [limit.rule for limit in rival.acceptance] == ["precision", "recall", "calibration", "slices"]
    assert result.challengers["logistic"].delta["brier"].high < 0
    assert (result.challengers["blind"].list_size, result.challengers["blind"].metrics["gain"].mean.value) == (0, 0)
    assert result.challengers["shadow"].row_narrowing > 0.1
    assert any(note.code == "compare.no_threshold" and note.values["name"] == "blind" for note in result.notes)
    assert list(result.baselines) == ["random", "by usage_drop"]
    assert result.baselines["random"].metrics["roc_auc"].mean.value == 0.5
    assert result.baselines["random"].delta["brier"].reason == Reason.NO_PROBABILITY
    assert stored(team) == [result]
    assert not team.history().entries(Incident) and not team.messages()


def test_figures_equal_scikit_learn_on_holdout_weighted_labels(team):
    team.add(challengers('{ name = "shadow", column = "shadow" }'))
    frame = team.frame
    team.frame = lambda: (found := frame()).assign(shadow=1 / (1 + np.exp(3 - 5 * found["usage_drop"])))
    team.run_weeks(8)
    result, weekly, rows = compared(team), [], []
    with open_store(team.config) as store:
        for fold, score in zip(result.folds, result.champion.folds, strict=True):
            batch = thaw_batch(store.files, fold.test_batch.data_digest)
            known = thaw_outcomes(store.files, fold.test_batch.outcomes_digest)
            assert set(known.weights) == {0, 1, 5}
            oracles = {
                "roc_auc": roc_auc_score,
                "average_precision": average_precision_score,
                "brier": brier_score_loss,
            }
            for name, oracle in oracles.items():
                expected = oracle(known.churned, batch.scores, sample_weight=known.weights)
                assert score.metrics[name].value == pytest.approx(expected)
            weekly.append(score.metrics["roc_auc"].value)
            week = np.full(len(batch), fold.test.toordinal())
            rows.append((known.churned, batch.scores, batch.shadows["shadow"], batch.keys, known.weights, week))
    assert result.challengers["shadow"].mcnemar.customers == pytest.approx(0.2 * len(batch), rel=0.15)
    area = result.champion.metrics["roc_auc"]
    assert (area.mean.value, area.spread) == pytest.approx((np.mean(weekly), np.std(weekly, ddof=1)))
    *columns, weights, weeks = map(np.concatenate, zip(*rows, strict=True))
    of_scores = paired_bootstrap(*columns, list(oracles), 200, weights=weights, batches=weeks)
    assert {name: result.challengers["shadow"].delta[name] for name in oracles} == of_scores


def test_the_champions_precision_and_gain_are_those_of_the_lists_that_went_out(team):
    team.add(challengers(SHADOW).replace("folds = 3", "folds = 1"))
    team.edit("cap = 200", "cap = 40")
    frame = team.frame
    team.frame = lambda: (batch := frame()).assign(shadow=batch["score"])
    team.run_weeks(14)
    result, history = compared(team), team.history()
    (fold,), check = result.champion.folds, history.batches[result.folds[0].test]
    card = history.scorecards[check.id]
    assert check.cooling and len(result.folds[0].lead_in) == 7 and fold.list_size == check.list_size == 40
    assert fold.metrics["precision"].value == pytest.approx(card.metrics.precision.value)
    assert fold.metrics["gain"].value == pytest.approx(0.8 * 40 * (50 * card.metrics.precision.value - 10))
    assert result.challengers["shadow"].delta["gain"].value == 0


def test_each_model_meets_its_own_cooldown_the_exclusions_and_each_customers_value(team):
    team.edit("cap = 200", "cap = 30")
    team.edit("value = 200", 'value = { column = "ltv" }')
    team.add('[contact.exclude]\ncolumn = "opted_out"')
    frames = {}

    def change(frame):
        number = frame["customer_id"].str[1:].astype(int)
        frames[team.sunday] = weak_champion(frame).assign(ltv=30 + number % 400, opted_out=number % 3 == 0)
        return frames[team.sunday]

    shadow = compared(with_history(team, 9, challengers(SHADOW), change)).challengers["shadow"]
    events = pd.read_csv(team.folder / "data/cancellations.csv", names=["id", "at"], skiprows=1)
    events["at"] = pd.to_datetime(events["at"], utc=True)
    lists, gains = {}, {}
    for day, frame in frames.items():
        cooling = [customer for earlier in lists if (day - earlier).days < 28 for customer in lists[earlier]]
        frame = frame.assign(expected=frame.shadow * 0.25 * frame.ltv - 10)
        free = frame[(frame.shadow >= 0.25) & (frame.expected > 0) & ~frame.opted_out]
        listed = free[~free.customer_id.isin(cooling)].nlargest(30, "expected")
        lists[day] = listed.customer_id.tolist()
        churned = listed.customer_id.isin(events.id[events["at"] < team.config.schedule.window(day, 30)[1]])
        gains[day] = 0.8 * (churned * 0.25 * listed.ltv - 10).sum()
    assert {fold.test: fold.metrics["gain"].value for fold in shadow.folds} == pytest.approx(
        {fold.test: gains[fold.test] for fold in shadow.folds}
    )


def test_each_fold_trains_35_days_back_on_an_expanding_or_rolling_window(team):
    first = team.sunday
    result = compared(with_history(team))
    assert [fold.test for fold in result.folds] == [first + WEEK * n for n in (6, 7, 8)]
    for fold in result.folds:
        assert (fold.train[0], fold.test - fold.train[-1]) == (first, timedelta(days=35))
        assert fold.purged == tuple(fold.test - WEEK * n for n in (4, 3, 2, 1))
    team.add("train_weeks = 2")
    assert [fold.train for fold in compared(team).folds] == [fold.train[-2:] for fold in result.folds]


def test_daily_batches_are_tested_a_week_apart_and_those_between_fill_the_cooldown(tmp_path):
    team = Team(tmp_path, customers=300)
    team.add('[schedule]\nevery = "day"\n' + challengers(SHADOW))
    first, day = team.sunday, timedelta(days=1)
    for offset in range(9):
        frame = team.frame()
        frame = frame.assign(shadow=frame["score"], score=frame["score"] * (1 - offset / 100))
        (team.folder / "data").mkdir(exist_ok=True)
        frame.to_csv(team.folder / f"data/scores_{first + offset * day}.csv", index=False)
    for _ in range(6):
        team.pass_week()
    backfill(team.programme, team.at(hour=1), first, first + 8 * day)
    folds = compared(team).folds
    assert [(fold.test, len(fold.lead_in)) for fold in folds] == [(first + day, 1), (first + 8 * day, 6)]


def test_scrambling_everything_recorded_after_an_origin_leaves_its_predictions_unchanged(tmp_path):
    results = []
    for scramble in (False, True):
        team = Team(tmp_path / str(scramble))
        team.add(challengers('"logistic"', '"boosting"').replace("folds = 3", "folds = 2"))
        first = team.sunday
        team.run_weeks(8)
        origin, rng = team.sunday, np.random.default_rng(0)
        customers = team.deliver()["customer_id"]
        team.check()
        if scramble:  # other futures, other lists, and late cancellations dated inside the training windows
            team.base.fidelity = 0
            late = pd.DataFrame(
                {"customer_id": customers.sample(60, random_state=0), "at": f"{first + WEEK}T12:00:00Z"}
            )
            late.to_csv(team.folder / "data/cancellations.csv", mode="a", header=False, index=False)
            team.frame = lambda frame=team.frame, rng=rng: (f := frame()).assign(
                login_days=rng.permutation(f.login_days)
            )
        team.evaluate(day=1, accept_labels=scramble)  # unaccepted, so many late events would only be doubted
        team.pass_week()
        team.run_weeks(5)
        results.append(compared(team))
    honest, scrambled = results
    assert honest.folds[0].test == origin
    assert honest.folds[0].train_batches == scrambled.folds[0].train_batches
    assert honest.folds[0].test_batch.outcomes_digest != scrambled.folds[0].test_batch.outcomes_digest
    assert scrambled.folds[1].train_batches[0].revision > scrambled.folds[0].train_batches[0].revision
    for name in ("logistic", "boosting"):
        (a, later_a), (b, later_b) = (each.challengers[name].folds for each in results)
        assert a.predictions_digest and (a.predictions_digest, a.threshold) == (b.predictions_digest, b.threshold)
        assert later_a.predictions_digest != later_b.predictions_digest


def test_labels_that_arrived_late_are_purged_from_the_origins_that_lacked_them(team):
    first = with_history(team, 9).sunday - 9 * WEEK
    marker = team.folder / "data/complete_through.txt"
    stalled_at = marker.read_text()
    for _ in range(2):
        team.deliver()
        team.check()
        team.pass_week()
        marker.write_text(stalled_at)
        team.evaluate()
    team.run_weeks(5)
    fold = compared(team).folds[-1]
    assert (fold.test, fold.train[-1]) == (first + 11 * WEEK, first + 4 * WEEK)
    assert len(fold.purged) == 6


def test_a_repeat_gives_the_same_numbers_and_is_stamped_development(team):
    with_history(team, settings=challengers('"logistic"', '"boosting"'))
    first, second = compared(team), compared(team, run_folds=lambda c, folds: [job.train_fold(c, f) for f in folds])
    assert second.development and "compare.development" in facts_in(second.summary)
    assert second.seen_before == tuple(fold.test for fold in first.folds)
    assert replace(second, development=False, seen_before=(), summary=first.summary) == first


def test_every_seed_is_reported_and_the_verdict_is_their_means(team):
    rival = compared(with_history(team, settings=QUICK + "\nseeds = [3, 4, 3]")).challengers["logistic"]
    values = [seed.delta["roc_auc"].value for seed in rival.seeds]
    assert [seed.seed for seed in rival.seeds] == [3, 4] and values[0] != values[1]
    assert rival.delta["roc_auc"].value == pytest.approx(np.mean(values))


def test_models_that_share_their_draws_get_the_figures_that_each_gets_alone(team, monkeypatch):
    together = compared(with_history(team, settings=QUICK + "\nseeds = [3, 4]"))
    monkeypatch.setattr("evalcore.rules.comparison.run._ROWS_AT_ONCE", 1)
    apart = compared(team)
    assert replace(apart, development=False, seen_before=(), summary=together.summary) == together


def test_a_lower_brier_is_better(team):
    settings = challengers(SHADOW, more='primary_metric = "brier"')
    rival = compared(with_history(team, 7, settings, weak_champion)).challengers["shadow"]
    assert (rival.verdict, rival.delta["brier"].share_positive) == ("better", 0)
    assert "rival.differs_lower_better" in facts_in(rival.summary)


def test_the_champion_against_itself_is_exactly_zero_and_cannot_be_told_apart(team):
    with_history(team, 7, challengers(SHADOW), lambda frame: frame.assign(shadow=frame["score"]))
    rival = compared(team).challengers["shadow"]
    assert {(delta.value, delta.low, delta.high) for delta in rival.delta.values()} == {(0, 0, 0)}
    assert (rival.verdict, rival.mcnemar.p_value) == ("cannot_tell", 1)
    assert rival.summary.code == "rival.cannot_tell"


def test_only_the_champions_own_clean_weeks_are_tested_but_older_versions_still_train(team):
    first = team.sunday

    def change(frame):
        week = (team.sunday - first) // WEEK
        return frame.assign(
            model_version="v1" if week < 7 else "v2", login_days=np.nan if week == 1 else frame.login_days
        )

    result = compared(with_history(team, change=change))
    assert (result.version, [fold.test for fold in result.folds]) == ("v2", [first + 7 * WEEK, first + 8 * WEEK])
    assert result.folds[0].train == (first, first + 2 * WEEK)
    assert facts_in(result.notes)["compare.left_out"] == {"batch_dates": (first + WEEK,)}


def test_the_monthly_run_takes_only_weeks_that_no_comparison_has_used(team):
    assert isinstance(job.compare_if_due(team.programme, team.at()), job.NotDue)
    first = job.compare_if_due(with_history(team).programme, team.at()).result
    assert job.compare_if_due(team.programme, team.at()).reason == fact("compare.all_used", last=first.folds[-1].test)
    weeks = team.deliver_past(2)
    backfill(team.programme, team.at(), *weeks)
    second = job.compare_if_due(team.programme, team.at()).result
    assert [fold.test for fold in second.folds] == [first.folds[-1].test + WEEK * n for n in (1, 2)]
    assert not second.development and stored(team) == [first, second]


def test_a_pinned_band_becomes_the_monitors_reference(team):
    found = job.compare(with_history(team).programme, team.at())
    band, area = job.pin_band(team.programme, team.at(), found, by="ana"), found.result.champion.metrics["roc_auc"]
    assert team.history().entries(Band) == [Band(team.at(), "v1", "ana", area.mean.value, area.spread, found.id)]
    assert sum(standards(team.history(), "v1", team.config.acceptance).roc_auc_band) / 2 == pytest.approx(band.mean)
    team.edit("folds = 3", "folds = 1")
    with pytest.raises(Refused, match="two folds"):
        job.pin_band(team.programme, team.at(), job.compare(team.programme, team.at()), by="ana")


def test_every_fold_thread_sees_single_threaded_numerics_and_the_limits_come_back(team):
    def limits():
        return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}

    def inside(_):
        with one_thread():
            return limits()

    def spy(config, folds):
        with ThreadPoolExecutor(2) as pool:
            assert {count for each in pool.map(inside, range(8)) for count in each.values()} == {1}
        return job.on_threads(config, folds)

    before = limits()
    compared(with_history(team, 10), run_folds=spy)
    compared(team, run_folds=spy)
    assert limits() == before


def test_on_online_retail_retraining_improves_brier_and_the_champion_beats_the_baselines(shared_data, tmp_path):
    online_retail.main([str(shared_data / "online_retail.parquet"), str(tmp_path)])
    with (tmp_path / "churnwatch.toml").open("a") as file:
        file.write("[compare]\nfolds = 3\nresamples = 500\n")
    config, now = load_config(tmp_path / "churnwatch.toml"), datetime.now(UTC)
    days = sorted(date.fromisoformat(path.stem[-10:]) for path in (tmp_path / "data").glob("scores_*.csv"))
    backfill(Programme(config), now, days[0], days[-2])
    result = job.compare(Programme(config), now).result
    assert len(result.folds) == 3 and not any(rival.failure for rival in result.challengers.values())
    assert result.challengers["boosting"].delta["brier"].high < 0
    assert [rival.verdict for rival in result.baselines.values()] == ["worse", "worse"]
