import pytest

from evalcore.config.file import load_config, parse_config
from evalcore.errors import UsageError
from tests.support import desk


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"contact": {"treshold": 0.3}}, "contact.treshold is not a known key. Did you mean `threshold`?"),
        ({"contact": {"threshold": 25}}, "contact.threshold = 25: give a score from 0 to 1."),
        ({"contact": {"cap": "200"}}, "contact.cap = '200': it should be a valid integer"),
        ({"contact": {"cap": True}}, "contact.cap = True"),
        ({"timezone": "Beijing"}, "timezone = 'Beijing': use an IANA zone name"),
        ({"batches": {"encoding": "ansi-ish"}}, "batches.encoding = 'ansi-ish': use a Python codec name"),
        ({"batches": {"encoding": "hex"}}, "batches.encoding = 'hex': use a Python codec name"),
        ({"batches": {"encoding": "undefined"}}, "batches.encoding = 'undefined': use a Python codec name"),
        ({"state_dir": "~state"}, "state_dir = '~state': ~ stands for a user's home"),
        ({"labels": {"path": "~no-such-user/c.csv"}}, "labels.path = '~no-such-user/c.csv': ~ stands for"),
        ({"labels": {"complete_through": "2026-12-31"}}, "= '2026-12-31': write { date = 2026-09-30 }, { file ="),
        ({"contact_log": "calls.csv"}, "contact_log = 'calls.csv': it should be a table, with keys among: path,"),
        ({"batches": {"query": "SELECT 1"}}, "batches: give exactly one of `path` and `query`"),
        ({"labels": {"churn_is": "none"}}, "labels.churn_is = 'none': it should be 'event' or 'no_event'"),
        ({"triggers": {"calibration": "pause"}}, "triggers.calibration = 'pause': it should be 'review' or 'off'"),
        ({"scorecard": {"slices": ["plan"]}}, "scorecard.slices names 'plan': add it to [features]"),
        ({"compare": {"resamples": 1}}, "compare.resamples = 1: it should be greater than or equal to 100"),
        ({"labels": {"date_format": "%d/%M/%Y"}}, "labels.date_format = '%d/%M/%Y': give the year, month and day"),
        ({"labels": {"date_format": "%d/%m/%Y %I:%M"}}, "%p beside any %I"),
        ({"features": {"numeric": ["score"]}}, "'score' is named twice"),
        ({"compare": {"challengers": [{"name": "a", "modle": "x"}]}}, "Did you mean `model`?"),
    ],
)
def test_a_mistake_names_the_key_the_value_and_the_remedy(desk, change, words):
    with pytest.raises(UsageError) as raised:
        desk.set(**change)
    assert words in str(raised.value)


def test_all_mistakes_come_at_once_and_a_stray_secret_is_not_repeated(tmp_path):
    (tmp_path / "c.toml").write_text('database_url = "postgresql://a:hunter2@db/x"')
    with pytest.raises(UsageError) as raised:
        load_config(tmp_path / "c.toml")
    assert "owner is missing" in str(raised.value) and "economics is missing" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_the_config_is_found_by_option_then_variable_then_folder(desk, monkeypatch, tmp_path_factory):
    other = tmp_path_factory.mktemp("other") / "c.toml"
    other.write_text(desk.config.file.read_text())
    monkeypatch.chdir(desk.folder)
    assert load_config().file == desk.config.file
    monkeypatch.setenv("CHURNWATCH_CONFIG", str(other))
    assert load_config().resolve("state") == other.parent / "state"
    assert load_config(desk.config.file).file == desk.config.file


def test_the_digest_follows_the_policy_and_not_the_files(desk):
    before = desk.config.digest
    assert desk.set(state_dir="elsewhere", labels={"complete_through": {"date": "2026-01-01"}}).config.digest == before
    assert desk.set(contact={"cap": 199}).config.digest != before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"labels.csv"', r'"C:\Users\ana\c.csv"', "with / or between 'single quotes'"),
        ('"labels.csv"', r'"data\cancellations.csv"', "with / or between 'single quotes'"),
        ('"labels.csv"', r'"data\new.csv"', "with / or between 'single quotes'"),
        ('{file = "through.txt"}', "2026-12-31", "labels.complete_through = 2026-12-31: write { date ="),
    ],
)
def test_a_slip_in_toml_is_told_what_to_write(desk, old, new, words):
    desk.config.file.write_text(desk.config.file.read_text().replace(old, new))
    with pytest.raises(UsageError) as raised:
        load_config(desk.config.file)
    assert words in str(raised.value)


def test_a_tilde_is_a_home_only_where_there_is_one(desk, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ana")
    assert str(desk.config.resolve("~/a.csv")) == "/home/ana/a.csv"
    assert desk.set(state_dir="./~state").config.resolve("./~state") == desk.folder / "~state"
    assert desk.config.resolve("~no-such-user/crm.db") == desk.folder / "~no-such-user/crm.db"
    with pytest.raises(UsageError, match="Cannot read the config"):
        load_config("~no-such-user/c.toml")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"notify": {"urls_env": "json://ana:hunter2@host/hook"}}, "notify.urls_env: give only the name"),
        ({"notify": {"urls_env": ["hunter2"]}}, "notify.urls_env: it should be a valid string"),
        ({"notify": {"heartbeat_env": "host/ping/hunter2"}}, "notify.heartbeat_env: give only the name"),
        ({"notify": "slack://hunter2/b/c"}, "notify: it should be a table"),
        ({"labels": {"url_env": "postgresql://ana:hunter2@db/crm"}}, "labels.url_env: give only the name"),
        ({"batches": {"path": "postgresql://ana:hunter2@db/crm"}}, "batches.path: give a path, not a URL"),
        ({"batches": {"path": "host=db user=ana password=hunter2"}}, "batches.path: it holds a login"),
        ({"labels": {"complete_through": {"file": "https://host/day?key=hunter2"}}}, "file: give a path"),
        ({"state_dir": "postgresql://ana:hunter2@db/ledger"}, "state_dir: give a path, not a URL"),
        ({"reports": {"url": "https://ana:a/hunter2@host/reports"}}, "reports.url: it holds a login"),
        ({"owner": "mailto://ana:hunter2@host"}, "owner: it holds a login"),
        ({"notify": {"pause_deployments": ["https://hunter2@host"]}}, "pause_deployments: it holds a login"),
    ],
)
def test_a_secret_in_the_config_is_refused_and_not_repeated(desk, change, words):
    with pytest.raises(UsageError) as raised:
        desk.set(**change)
    assert words in str(raised.value) and "hunter2" not in str(raised.value)


def test_an_address_without_a_login_is_no_secret(desk):
    url = "https://host:8443/@retention/reports"
    config = desk.set(owner="ana@example.com", reports={"url": url}, notify={"urls_env": "pager_2"}).config
    assert (config.owner, config.reports.url, config.notify.urls_env) == ("ana@example.com", url, "pager_2")


def test_the_column_of_the_group_thresholds_needs_no_place_among_the_features(tmp_path):
    contact = {"threshold": 0.25, "thresholds": {"column": "plan", "values": {"pro": 0.15}}}
    values = desk.VALUES | {"contact": contact}
    implied = parse_config(values, tmp_path / "churnwatch.toml")
    assert implied == parse_config(values | {"features": {"categorical": ["plan"]}}, tmp_path / "churnwatch.toml")


def test_a_cast_to_date_does_not_pick_a_batch(tmp_path):
    batches = {"query": "SELECT customer_id, score, scored_at::date FROM scores"}
    with pytest.raises(UsageError, match="does not use :date"):
        parse_config(desk.VALUES | {"batches": batches}, tmp_path / "churnwatch.toml")
