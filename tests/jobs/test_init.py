import re
import tomllib
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from evalcore.config.file import load_config, parse_config
from evalcore.errors import SourceError, UsageError
from evalcore.jobs.admin import init
from evalcore.jobs.admin.init import write_config
from evalcore.jobs.monitor.check import check
from evalcore.jobs.programme import Programme
from evalcore.sources.batches import read_batch

SUNDAY = date(2026, 9, 6)


@pytest.fixture
def propose(tmp_path):
    def run(text, name="scores.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        proposal = init.init(tmp_path / "churnwatch.toml", tmp_path / name)
        return proposal, load_config(proposal.path)

    return run


def test_with_no_sample_the_config_is_valid_and_its_threshold_is_break_even(tmp_path):
    config = load_config(write_config(tmp_path / "new" / "churnwatch.toml", None).path)
    assert config.contact.threshold == config.economics.break_even == 0.2
    assert "{date}" in config.batches.path


def test_every_commented_key_is_a_real_one(propose):
    proposal, _ = propose("customer_id,score,spend,plan\na,0.5,1,pro\nb,0.2,2,basic\n")
    text = re.sub(r"(?m)^# (?!query)(\w+ = |\[\w+\]$)", r"\1", proposal.path.read_text(encoding="utf-8"))
    assert parse_config(tomllib.loads(text), proposal.path).scorecard.baseline == "spend"


def test_a_config_is_never_overwritten(tmp_path):
    (tmp_path / "churnwatch.toml").write_text("mine")
    with pytest.raises(UsageError, match="never overwritten"):
        write_config(tmp_path / "churnwatch.toml", None)
    assert (tmp_path / "churnwatch.toml").read_text() == "mine"


@pytest.mark.parametrize("content", [None, b"customer_id,score\n", "编号,score\n".encode("gb18030")])
def test_an_unusable_sample_writes_nothing(tmp_path, content):
    if content:
        (tmp_path / "sample.csv").write_bytes(content)
    with pytest.raises(SourceError, match=r"sample\.csv"):
        write_config(tmp_path / "churnwatch.toml", tmp_path / "sample.csv")
    assert not (tmp_path / "churnwatch.toml").exists()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_ids_dates_prose_and_outcomes_are_not_proposed_as_features(tmp_path, suffix):
    rng, rows = np.random.default_rng(0), range(100)
    frame = pd.DataFrame(
        {
            "row": rows,
            "region_id": rng.integers(1, 4, 100),
            "Account Number": [f"{row:05}" for row in rows],
            "name": [f"Person {row}" for row in rows],
            "phone": rng.integers(10**9, 10**10, 100),
            "credit_score": rng.integers(300, 850, 100),
            "churn_probability": rng.random(100),
            "score_v2": rng.random(100),
            "model_version": "v1",
            "listed": rng.random(100) < 0.1,
            "tenure_months": rng.integers(0, 60, 100),
            "plan": rng.choice(["basic", "pro"], 100),
            "joined": pd.date_range("2020-01-01", periods=100),
            "renewal": rng.choice(["01/09/2026", "01/10/2026"], 100),
            "remark": rng.choice(["asked us to call back later in the week", "was not happy with the last bill"], 100),
            "isCancelled": rng.integers(0, 2, 100),
            "country": "NZ",
            "fax": None,
        }
    )
    sample = tmp_path / f"sample.{suffix}"
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(sample, index=False)
    columns = write_config(tmp_path / "churnwatch.toml", sample).columns
    assert (columns.customer_id, columns.score) == ("Account Number", "churn_probability")
    assert (columns.model_version, columns.listed) == ("model_version", "listed")
    assert (columns.numeric, columns.calendar) == (("credit_score", "tenure_months"), ("tenure_months",))
    assert columns.categorical == ("region_id", "plan")
    reasons = {each.column: each.reason for each in columns.left_out}
    expected = {"row": "row number", "name": "an id", "phone": "an id", "score_v2": "score", "joined": "date"}
    expected |= {"renewal": "date", "remark": "text", "isCancelled": "outcome", "country": "one value", "fax": "blank"}
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("data/scores_2026-09-06.csv", "data/scores_{date}.csv"),
        ("2026-09-06/scores.csv", "{date}/scores.csv"),
        ("scores_2026-09-07.csv", "scores_2026-09-07.csv"),
        ("my scores (2).csv", "my scores (2).csv"),
    ],
)
def test_a_sunday_in_the_samples_name_becomes_the_placeholder_and_the_sample_is_still_found(propose, name, pattern):
    proposal, config = propose("customer_id,score\na,0.5\n", name)
    assert config.batches.path == pattern
    assert any("batches.path" in step for step in proposal.to_edit) == ("{date}" not in pattern)
    assert len(read_batch(config, SUNDAY).batch) == 1


def test_a_title_decimal_commas_and_awkward_names_reach_a_config_that_reads_the_sample(propose):
    _, config = propose('第36周\n\n客户编号;流失概率;"a ""b"" \\\nc"\nA1;0,25;1,5\nA2;0,5;2\n')
    delivery = read_batch(config, SUNDAY)
    assert sorted(delivery.batch.scores) == [0.25, 0.5]
    assert sorted(delivery.batch.numeric['a "b" \\\nc']) == [1.5, 2]


@pytest.mark.parametrize("name", ["score", "Churn Probability"])
def test_a_decimal_comma_is_found_whatever_the_score_is_called(propose, name):
    _, config = propose(f"customer_id;{name};spend\na;0,25;1,5\nb;0,5;2,5\n")
    batch = read_batch(config, SUNDAY).batch
    assert (sorted(batch.scores), sorted(batch.numeric["spend"])) == ([0.25, 0.5], [1.5, 2.5])


def test_a_given_encoding_reads_the_sample_and_reaches_the_config(tmp_path):
    path, sample = tmp_path / "churnwatch.toml", tmp_path / "scores.csv"
    sample.write_text("客户编号;流失概率\n甲1;0,25\n", encoding="gb18030")
    with pytest.raises(SourceError, match="set --encoding"):
        write_config(path, sample)
    with pytest.raises(UsageError, match="--encoding hex: use a Python codec name"):
        write_config(path, sample, "hex")
    batch = read_batch(load_config(write_config(path, sample, "gb18030").path), SUNDAY).batch
    assert (batch.ids.to_pylist(), batch.scores.tolist()) == (["甲1"], [0.25])


def test_a_sample_that_needs_a_config_key_is_told_how_to_get_a_config(tmp_path):
    sample = tmp_path / "scores.xlsx"
    with pd.ExcelWriter(sample) as workbook:
        for sheet in ("North", "South"):
            scores = pd.DataFrame({"customer_id": [f"{sheet}1", f"{sheet}2"], "score": [0.2, 0.4]})
            scores.to_excel(workbook, sheet_name=sheet, index=False)
    with pytest.raises(SourceError, match=r"Set batches\.sheet .* with no sample"):
        write_config(tmp_path / "churnwatch.toml", sample)


def test_a_sample_whose_name_looks_like_a_config_key_keeps_its_own_error(tmp_path):
    sample = tmp_path / "batches.encoding.csv"
    sample.write_text("customer_id,score\n")
    with pytest.raises(SourceError, match=r"^batches\.encoding\.csv has a header but no rows.*has some\.$"):
        write_config(tmp_path / "churnwatch.toml", sample)


def test_a_column_named_score_is_the_score_even_when_it_is_unreadable(propose):
    assert propose("customer_id,score\na,high\nb,low\n")[0].columns.score == "score"


def test_an_outcome_is_never_taken_for_the_missing_score(propose):
    proposal, _ = propose("customer_id,churn\na,1\nb,0\n")
    assert proposal.columns.score is None
    assert proposal.to_edit[0].startswith("batches.score")


def with_probabilities(names):
    return f"Account,{','.join(names)}\n" + "".join(f"A{row}{f',0.{row}' * len(names)}\n" for row in (1, 2, 3))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("right", "other"),
    [
        ("prob_churn", "prob_stay"),
        ("proba_1", "proba_0"),
        ("p1", "p0"),
        ("churn_pred", "credit_score"),
        ("churnProbability", "score"),
        ("churn_prob", "no_churn_prob"),
        ("churn_prob_30d", "usage_score"),
        ("score", "score_v2"),
        ("流失概率", "留存概率"),
    ],
)
def test_of_several_probabilities_that_of_churn_is_chosen_and_the_choice_is_told(propose, right, other, step):
    proposal, config = propose(with_probabilities([right, other][::step]))
    assert (config.batches.score, config.features.names) == (right, ())
    assert f"{right!r} was chosen over {other!r}" in proposal.to_edit[0]


@pytest.mark.parametrize(
    "names",
    [
        ["churn_prob", "churn_score"],
        ["score", "churn_score_v2"],
        ["risk", "propensity"],
        ["usage_score", "output"],
        ["prob_stay"],
        ["proba_0"],
    ],
)
def test_where_the_names_do_not_settle_the_score_nothing_runs_until_it_is_chosen(tmp_path, names):
    (tmp_path / "scores.csv").write_text(with_probabilities(names))
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / "scores.csv")
    assert all(repr(name) in proposal.to_edit[0] for name in names)
    with pytest.raises(UsageError, match=r"batches\.score is empty"):
        load_config(proposal.path)
    proposal.path.write_text(proposal.path.read_text().replace('score = ""', f'score = "{names[0]}"'))
    assert load_config(proposal.path).batches.score == names[0]


@pytest.mark.parametrize("names", [["xgb_score"], ["pred_proba", "discount"]])
def test_the_only_column_named_like_a_score_needs_no_choice(propose, names):
    _, config = propose(with_probabilities(names))
    assert [config.batches.score, *config.features.numeric] == names


@pytest.mark.parametrize(("found", "zone"), [("Asia/Shanghai", "Asia/Shanghai"), (None, "UTC"), ("local", "UTC")])
def test_the_zone_is_the_machines_where_it_has_a_name(tmp_path, monkeypatch, found, zone):
    monkeypatch.setattr(init, "get_localzone_name", lambda: found)
    assert load_config(write_config(tmp_path / "churnwatch.toml", None).path).timezone == zone


def test_the_telco_file_with_a_score_goes_through_check_with_no_edit(propose, shared_data, no_pages):
    frame = pd.read_csv(shared_data / "Telco-Customer-Churn.csv", dtype=str)
    proposal, config = propose(frame.assign(score=np.random.default_rng(0).random(len(frame))).to_csv(index=False))
    delivery = read_batch(config, SUNDAY)
    assert [each.column for each in proposal.columns.left_out] == ["Churn"]
    assert (len(delivery.batch), delivery.absent, delivery.unreadable) == (7043, (), ())
    assert np.isnan(delivery.batch.numeric["TotalCharges"]).sum() == 11
    result = check(Programme(config), datetime.now(UTC))
    assert (result.open, result.check.list_size) == (True, 200)
