import pytest

from evalcore.errors import StoreError, UsageError
from evalcore.rules.records.facts import fact
from evalcore.rules.schedule import WEEK
from evalcore.stats.reasons import Reason
from evalcore.store.frozen import batch_file
from tests.support.comparing import SHADOW, challengers, compared, facts_in, stored, weak_champion, with_history
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("no_pages")


def test_any_classifier_runs_and_one_that_fails_takes_no_other_with_it(team):
    names = ["neighbours", "margin", "own_columns", "raises", "exits", "no_estimator", "absent"]
    entries = [f'{{ name = "{name}", model = "tests.support.estimators:{name}" }}' for name in names]
    (team.folder / "beside_config.py").write_text("from sklearn.naive_bayes import GaussianNB as make\n")
    result = compared(with_history(team, 11, challengers(*entries, '"beside_config:make"')))
    failures = {name: facts_in(rival.failure) for name, rival in result.challengers.items() if rival.failure}
    assert list(failures) == names[3:]
    assert failures["raises"]["fold.raised"] == {"error": "RuntimeError: cannot reach (a URL)"}
    assert "hunter2" not in repr(stored(team))
    assert "fold.no_classifier" in failures["no_estimator"]
    assert failures["absent"]["fold.cannot_load"]["model"] == "tests.support.estimators:absent"
    assert result.challengers["raises"].verdict == "cannot_tell"
    assert result.challengers["raises"].delta["roc_auc"].reason == Reason.NO_FOLD
    for name in [*names[:3], "beside_config:make"]:
        assert result.challengers[name].metrics["roc_auc"].mean.low > 0.5, name


def test_a_misspelt_model_is_refused_before_anything_runs(team):
    team.add(challengers('"logisitc"'))
    with pytest.raises(UsageError, match=r"'logisitc'.*\"logistic\""):
        compared(team)


def test_a_shadow_column_with_holes_fails_in_those_weeks_alone(team):
    holed = team.sunday + WEEK

    def change(frame):
        return weak_champion(frame).assign(shadow=frame["score"].where((team.sunday != holed) | (frame.index % 2 == 0)))

    rival = compared(with_history(team, 7, challengers(SHADOW), change)).challengers["shadow"]
    assert [bool(fold.failure) for fold in rival.folds] == [False, True, False]
    assert rival.verdict == "better"
    assert rival.failure == fact(
        "rival.failed_some_folds", failed=1, folds=3, batch_date=holed, failure=rival.folds[1].failure
    )
    assert rival.folds[1].failure.code == "fold.blank_shadow_column"


def test_batches_stored_without_a_column_of_todays_policy_give_no_gain_and_say_so(team):
    with_history(team, 6, challengers(SHADOW), weak_champion)
    team.edit("value = 200", 'value = { column = "ltv" }')
    result = compared(team)
    assert result.challengers["shadow"].metrics["gain"].mean.value is None
    assert facts_in(result.notes)["compare.cannot_list"] == {"batch_dates": tuple(fold.test for fold in result.folds)}
    assert "compare.cold_start" in facts_in(result.notes)


def test_too_little_history_is_stored_with_what_it_takes(team):
    result = compared(with_history(team, 8))
    assert result.failure == fact("compare.short_history", days=35, for_one=6, folds=3, for_all=8, matured=4)
    assert stored(team) == [result] and not result.folds


def test_weeks_with_no_churner_give_reasons_and_no_crash(tmp_path):
    team = Team(tmp_path, customers=300, log_hazard=-11.0)
    result = compared(
        with_history(team, settings=challengers('"logistic"', SHADOW), change=lambda f: f.assign(shadow=0.1))
    )
    assert "compare.no_churner" in facts_in(result.notes)
    assert facts_in(result.challengers["logistic"].failure)["fold.few_churners"]["fewest"] == 5
    assert result.challengers["shadow"].delta["brier"].value > 0
    assert result.challengers["shadow"].verdict == "cannot_tell"


def test_a_lost_frozen_batch_is_stored_as_a_failure_and_uses_up_no_week(team):
    check = next(iter(with_history(team).history().batches.values()))
    file = team.folder / "state" / batch_file(check.data_digest)
    hidden = file.rename(team.folder / "hidden")
    with pytest.raises(StoreError, match="Restore"):
        compared(team)
    assert stored(team)[0].failure.code == "compare.stopped"
    hidden.rename(file)
    assert not compared(team).development
