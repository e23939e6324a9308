import re
import tomllib
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from evalcore.config.economics import Economics
from evalcore.config.file import load_config, parse_config
from evalcore.errors import SourceError, UsageError
from evalcore.jobs.admin import init
from evalcore.jobs.admin.init import write_config
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.programme import Programme
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels
from evalcore.sources.past import read_past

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
    assert config.contact.threshold == Economics(**config.economics.numbers).break_even == 0.2
    assert "{date}" in config.batches.path


def test_every_commented_key_is_a_real_one(propose):
    proposal, _ = propose("customer_id,score,spend,plan\na,0.5,1,pro\nb,0.2,2,basic\n")
    text = re.sub(r"(?m)^# (?!query)(\w+ = |\[[\w.]+\]$)", r"\1", proposal.path.read_text(encoding="utf-8"))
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
        ("scores_2026-19-07.csv", "scores_2026-19-07.csv"),
        ("my scores (2).csv", "my scores (2).csv"),
    ],
)
def test_a_date_in_the_samples_name_becomes_the_placeholder_and_the_sample_is_still_found(propose, name, pattern):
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


THURSDAYS = pd.date_range("2026-01-01", periods=4, freq="7D")


def table_of(days, **columns):
    rng = np.random.default_rng(0)
    joined = pd.date_range("2025-01-01", periods=5).repeat(10)
    batch = pd.DataFrame({"msisdn": [f"m{row}" for row in range(50)], "joined": joined, "plan": ["a", "b"] * 25})
    batches = [batch.assign(day=day, score=rng.random(50), model=f"v{row // 2}") for row, day in enumerate(days)]
    return pd.concat(batches).assign(**columns)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs `init` in a folder with this table, and this log if one is given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(init, "get_localzone_name", lambda: "America/New_York")

    def run(table, log=None, log_name="log.csv"):
        table.to_csv("all.csv", index=False)
        if log is not None:
            (tmp_path / log_name).write_text(log)
        return write_config(tmp_path / "churnwatch.toml", "all.csv", labels=log and log_name)

    return run


@pytest.mark.parametrize(
    ("days", "schedule"),
    [
        (THURSDAYS, {"every": "week", "on": "thursday"}),
        (THURSDAYS.tz_localize("UTC"), {"every": "week", "on": "thursday"}),
        (THURSDAYS.strftime("%d/%m/%Y"), {"every": "week", "on": "thursday"}),
        (pd.date_range("2026-01-01", periods=4), {"every": "day"}),
        (pd.date_range("2026-01-01", periods=4, freq="MS"), {"every": "month", "on": 1}),
    ],
)
def test_a_table_of_every_batch_gives_its_date_column_and_schedule(start, days, schedule):
    proposal = start(table_of(days))
    config = load_config(proposal.path)
    assert (config.batches.date_column, proposal.schedule, proposal.must_edit) == ("day", schedule, False)
    assert (config.batches.model_version, config.features.names) == ("model", ("plan",))
    assert len(read_batch(config, date(2026, 1, 1)).batch) == 50
    assert proposal.next_command == f"churnwatch check {proposal.dates[-1]}"


@pytest.mark.parametrize(
    ("table", "key"),
    [
        (table_of(pd.date_range("2026-01-01", periods=4, freq="ME")), "schedule.every"),
        (table_of(["01/02/2026", "01/03/2026"]), "batches.date_format"),
        (table_of(THURSDAYS).drop(columns="day").rename(columns={"msisdn": "customer_id"}), "batches.date_column"),
        (
            table_of(THURSDAYS, a=lambda t: t.day, b=lambda t: t.day + pd.Timedelta("1D")).drop(columns="day"),
            "batches.date_column",
        ),
    ],
)
def test_dates_that_cannot_be_told_are_asked_for(start, table, key):
    proposal = start(table)
    assert proposal.must_edit and proposal.to_edit[0].startswith(f"{key} is empty")
    with pytest.raises(UsageError, match=key):
        load_config(proposal.path)


@pytest.mark.parametrize(
    ("name", "sample", "path"),
    [
        ("in/s_{date}.csv", "in", "in/s_{date}.csv"),
        ("in/s_{date}.csv", "in/*.csv", "in/s_{date}.csv"),
        ("in/s_{date}.csv", "in/s_2026-01-08.csv", "in/s_{date}.csv"),
        ("in/{date}/a.csv", "in/", "in/{date}"),
        ("in/dt={date}/a.csv", "in", "in"),
    ],
)
def test_a_folder_of_batches_gives_a_config_that_reads_each(tmp_path, name, sample, path):
    for day, batch in table_of(THURSDAYS.date).groupby("day"):
        file = tmp_path / name.format(date=day)
        file.parent.mkdir(parents=True, exist_ok=True)
        batch.drop(columns="day").to_csv(file, index=False)
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / sample)
    config = load_config(proposal.path)
    assert (config.batches.path, proposal.dates, proposal.must_edit) == (path, tuple(THURSDAYS.date), False)
    assert [len(read_batch(config, day).batch) for day in proposal.dates] == [50] * 4


@pytest.mark.parametrize(
    ("log", "keys"),
    [
        ("id,who,ended_at\ns1,m1,1768579080\ns2,m2,0\n", {"customer_id": "who", "time_unit": "s", "churn_is": "event"}),
        (
            "msisdn,InvoiceDate\nm1,1/16/2026 8:26\nm1,1/2/2026 9:00\n",
            {"date_format": "%m/%d/%Y", "churn_is": "no_event"},
        ),
        ("msisdn,started,ended\nm1,2025-01-01,2026-01-16\nm2,2025-01-01,\n", {"started_at": "started"}),
        ('msisdn,why,at\nm1,"said \\"no\\", left",2026-01-16\n', {"escape": "backslash", "occurred_at": "at"}),
    ],
)
def test_the_label_file_gives_keys_that_read_it_and_the_next_step_is_a_backfill(start, log, keys):
    proposal = start(table_of(THURSDAYS), log)
    assert (proposal.labels | keys, proposal.next_command) == (proposal.labels, "churnwatch backfill")
    assert str(read_labels(load_config(proposal.path)).at[-1]).startswith("2026-01-16")


@pytest.mark.parametrize(
    ("log", "key"),
    [
        ("msisdn,at\nm1,2026-01-02\nm1,2026-01-03\n", "churn_is"),
        ("msisdn,cancelled_at,expires_at\nm1,2026-01-02,2026-02-01\n", "occurred_at"),
        ("msisdn,cancelled_at\nm1,01/02/2026\n", "date_format"),
    ],
)
def test_what_the_label_file_leaves_open_is_asked_for(start, log, key):
    proposal = start(table_of(THURSDAYS), log)
    assert proposal.must_edit and proposal.to_edit[0].startswith(f"labels.{key} is empty")
    with pytest.raises(UsageError, match=rf"labels\.{key}"):
        load_config(proposal.path)


@pytest.mark.parametrize(
    ("column", "contacted"), [("do_not_contact", "no"), ("OptedOut", "no"), ("opted_in", "yes"), ("sms_consent", "yes")]
)
def test_a_consent_column_is_no_feature_and_is_honoured_in_its_own_sense(tmp_path, no_pages, column, contacted):
    batch = table_of([SUNDAY], score=0.5 - np.arange(50) / 500, **{column: ["yes", "no"] * 25}).drop(columns="day")
    batch.to_csv(tmp_path / "scores.csv", index=False)
    config = load_config(init.init(tmp_path / "churnwatch.toml", tmp_path / "scores.csv").path)
    result = check(Programme(config), datetime.now(UTC))
    handed_out = set(gate(Programme(config), datetime.now(UTC)).customers)
    assert (config.features.names, result.check.list_size) == (("plan",), 25)
    assert handed_out and handed_out <= set(batch["msisdn"][batch[column] == contacted])


@pytest.mark.parametrize(
    "columns", [{"dnc": [0, 1], "unsubscribed": [0, 1]}, {"consent": ["given", "withdrawn"]}, {"not_opted_in": [0, 1]}]
)
def test_consent_that_is_not_plain_is_asked_for(start, columns):
    proposal = start(table_of(THURSDAYS, **{name: values * 100 for name, values in columns.items()}))
    assert (proposal.must_edit, proposal.columns.numeric, proposal.columns.categorical) == (True, (), ("plan",))
    with pytest.raises(UsageError, match=r"contact\.exclude\.column is empty"):
        load_config(proposal.path)


@pytest.mark.parametrize(
    ("names", "score"),
    [(("No", "Yes"), "Yes"), (("stayed", "exited"), "exited"), (("0", "1"), "1"), (("A", "B"), None)],
)
def test_of_two_class_probabilities_that_of_churn_is_the_score_and_neither_is_a_feature(start, names, score):
    table = table_of(THURSDAYS).rename(columns={"score": names[1], "msisdn": "customer_id"})
    columns = start(table.assign(**{names[0]: 1 - table[names[1]]})).columns
    assert (columns.score, columns.numeric) == (score, ())


@pytest.mark.parametrize(
    ("name", "values", "chosen"),
    [
        ("churn_score", np.arange(200) % 50 * 2, True),
        ("logit", np.linspace(-4, 2, 200), True),
        ("score", (np.arange(200) % 10 + 1) / 10, True),
        ("risk_decile", np.arange(200) % 10 + 1, False),
    ],
)
def test_a_score_that_is_no_probability_is_a_rank_and_a_deciles_direction_is_asked_for(start, name, values, chosen):
    proposal = start(
        table_of(THURSDAYS, credit_score=np.arange(200) % 7 + 600).drop(columns="score").assign(**{name: values})
    )
    written = tomllib.loads(proposal.path.read_text())
    assert (written["batches"]["score"], written["batches"]["score_is"]) == (name if chosen else "", "rank")
    assert written["features"]["numeric"] == ["credit_score"]
    assert np.mean(values[-50:] >= written["contact"]["threshold"]) == 0.2


@pytest.mark.parametrize(("letters", "must_edit"), [("EST", False), ("PST", True)])
def test_label_times_of_another_zone_are_found_and_their_zone_is_asked_for(start, letters, must_edit):
    proposal = start(table_of(THURSDAYS), f"msisdn,expires_at\nm1,2026-01-16 10:00:00 {letters}\n")
    assert (proposal.labels["occurred_at"], proposal.must_edit) == ("expires_at", must_edit)
    assert ("labels.timezone" in proposal.to_edit[0]) == must_edit


def scores_on(days, form="%Y-%m-%d"):
    rows = [(f"c{n}", day.strftime(form), (n + 1) / 50) for day in days for n in range(30)]
    return pd.DataFrame(rows, columns=["customer_id", "scored_on", "score"])


@pytest.mark.parametrize(("part", "marked", "key"), [("a", True, True), ("a", False, None), ("part-00000", False, "")])
def test_a_writer_that_leaves_a_marker_is_held_to_it_and_a_missing_one_is_asked_about(tmp_path, part, marked, key):
    (tmp_path / "out").mkdir()
    scores_on([SUNDAY]).to_parquet(tmp_path / f"out/{part}.parquet")
    if marked:
        (tmp_path / "out/_SUCCESS").touch()
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / "out")
    assert (proposal.batches.get("success_file"), proposal.must_edit) == (key, key == "")
    assert any(step.startswith("batches.success_file") for step in proposal.to_edit) == (not marked)
    if proposal.must_edit:
        with pytest.raises(UsageError, match=r"batches\.success_file"):
            load_config(proposal.path)
    else:
        assert load_config(proposal.path).batches.success_file is key


@pytest.mark.parametrize("form", ["%B %d, %Y", "%b %d, %Y", "%d %B %Y"])
def test_batch_dates_that_are_spelt_out_are_found(propose, form):
    _, config = propose(scores_on(pd.date_range("2026-07-01", periods=3, freq="MS"), form).to_csv(index=False))
    assert (config.batches.date_format, config.schedule.every) == (form, "month")
    assert len(read_batch(config, date(2026, 8, 1)).batch) == 30


@pytest.mark.parametrize(("step", "has_gaps"), [("B", True), ("14D", True), ("D", False), ("7D", False)])
def test_dates_that_are_due_and_never_have_a_batch_are_pointed_out(propose, step, has_gaps):
    proposal, _ = propose(scores_on(pd.date_range("2026-07-01", periods=8, freq=step)).to_csv(index=False))
    assert any(question.startswith("[schedule]") for question in proposal.to_edit) == has_gaps


def test_a_cast_to_date_is_not_taken_for_the_batch_dates_parameter(tmp_path, monkeypatch):
    days = [date(2026, 8, 30), SUNDAY]
    scores_on(days, "%Y-%m-%d 02:00:00.5").to_parquet(tmp_path / "all.parquet")
    monkeypatch.setenv("CHURNWATCH_SOURCE_URL", "duckdb:///:memory:")
    query = "SELECT customer_id, score, scored_on::timestamp::date AS scored_on FROM 'all.parquet'"
    config = load_config(write_config(tmp_path / "churnwatch.toml", None, query=query).path)
    assert read_past(config, None).dates() == days
    assert len(read_batch(config, SUNDAY).batch) == 30


def test_roles_whose_columns_have_unknown_names_are_asked_for_with_their_candidates(tmp_path):
    rows = "".join(f"{row:05},{row + 0.5}%,m1,{'はい' if row % 9 else 'いいえ'},{row % 7}\n" for row in range(60))
    (tmp_path / "s.csv").write_text(f"会員番号,退会確率,モデル,DM拒否,来館回数\n{rows}", encoding="utf-8")
    (tmp_path / "l.csv").write_text("会員No,退会日\n31,2026-01-02\n47,2026-01-03\n", encoding="utf-8")
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / "s.csv", labels=tmp_path / "l.csv")
    asked = {re.split("[: ]", question)[0]: question for question in proposal.to_edit}
    assert "退会確率" in asked["batches.score"] and proposal.columns.numeric == ("来館回数",)
    assert "DM拒否" in asked["[contact.exclude]"] and "モデル" in asked["batches.model_version"]
    assert proposal.labels["customer_id"] == "会員No" and proposal.must_edit


@pytest.mark.parametrize(
    ("days", "leaver", "warns"), [(["06", "13"], "c1", False), (["13"], "c1", False), (["06", "13"], "x1", True)]
)
def test_leavers_who_are_not_in_the_newest_batch_are_not_taken_for_other_ids(tmp_path, days, leaver, warns):
    for day in days:
        gone = "c1,0.9\n" if day == "06" else ""
        (tmp_path / f"s_2026-09-{day}.csv").write_text(f"customer_id,score\nc2,0.1\nc3,0.2\n{gone}")
    (tmp_path / "l.csv").write_text(f"customer_id,cancelled_at\n{leaver},2026-09-08\n")
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / "s_2026-09-13.csv", labels=tmp_path / "l.csv")
    assert any(question.startswith("labels.customer_id") for question in proposal.to_edit) == warns


def test_a_folder_of_sas_exports_is_divided_by_its_run_time(tmp_path):
    (tmp_path / "exports").mkdir()
    for day in ("22DEC2026", "29DEC2026"):
        rows = [
            f"{row:06},{day}:02:14:07,0.{row + 10},0.{90 - row},{row % 9 + 10}JUL2027,{'' if row else 'M'}"
            for row in range(60)
        ]
        header = "ACCT_NO,RUN_DTTM,P_ATTRITE1,P_ATTRITE0,CONTRACT_END,_WARN_"
        (tmp_path / "exports" / f"SCORES_{day}.csv").write_text("\n".join([header, *rows]))
    proposal = write_config(tmp_path / "churnwatch.toml", tmp_path / "exports")
    assert (proposal.date_column, proposal.batches["date_format"]) == ("RUN_DTTM", "%d%b%Y:%H:%M:%S")
    assert proposal.schedule == {"every": "week", "on": "tuesday"}
    columns = proposal.columns
    assert (columns.customer_id, columns.score) == ("ACCT_NO", "P_ATTRITE1")
    assert (columns.categorical, columns.spare_constants) == ((), ())


@pytest.mark.parametrize("sample", ["in", "in/s_20260913.csv"])
def test_batches_named_by_a_date_with_no_hyphens_are_found(tmp_path, sample):
    (tmp_path / "in").mkdir()
    for day in ("06", "13"):
        (tmp_path / f"in/s_202609{day}.csv").write_text(f"customer_id,score\nc2,0.1\nc3,0.{day}\n")
    config = load_config(write_config(tmp_path / "churnwatch.toml", tmp_path / sample).path)
    assert (config.batches.path, config.batches.date_in_path) == ("in/s_{date}.csv", "%Y%m%d")
    assert [day.day for day in read_past(config, None).dates()] == [6, 13]


def test_a_long_number_in_a_name_is_no_date(tmp_path):
    (tmp_path / "s_1720110101.csv").write_text("customer_id,score\nc2,0.1\nc3,0.2\n")
    assert write_config(tmp_path / "churnwatch.toml", tmp_path / "s_1720110101.csv").batches_path == "s_1720110101.csv"
