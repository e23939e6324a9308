import subprocess
import sys

import pytest

from evalcore.config.file import load_config
from evalcore.errors import UsageError
from evalcore.jobs.contact.export_list import export, withdraw, withdraw_if_exported


@pytest.fixture
def config(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("CHURNWATCH_FILES_URL", "shared")
    return desk.set(labels={"complete_through": {"file": "day.csv"}}, contact_log={"path": "in/calls.csv"}).config


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("scores_2026-01-04.csv", "batches.path"),
        ("in/../day.csv", "labels.complete_through.file"),
        ("in/calls.csv", "contact_log.path"),
        ("state/reports/list.json", "state_dir"),
        ("shared/list.csv", "CHURNWATCH_FILES_URL"),
    ],
)
def test_an_input_or_a_place_in_the_store_is_refused_before_and_after_it_exists(config, name, key):
    path = config.resolve(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pytest.raises(UsageError, match=key):
        withdraw(path, config)
    path.write_text("kept")
    with pytest.raises(UsageError, match=key):
        withdraw(path, config)
    assert path.read_text() == "kept"


def test_the_config_and_an_input_behind_a_link_are_refused(config):
    moved = config.file.rename(config.resolve("config.json"))
    with pytest.raises(UsageError, match="the config"):
        withdraw(moved, load_config(moved))
    config.resolve("latest.csv").write_text("kept")
    config.resolve("scores_2026-01-04.csv").symlink_to("latest.csv")
    with pytest.raises(UsageError, match=r"batches\.path"):
        withdraw(config.resolve("latest.csv"), config)


@pytest.mark.parametrize("name", ["list_2026-01-04.csv", "scores_list.csv", "state.json"])
def test_a_file_beside_the_inputs_is_withdrawn(config, name):
    config.resolve(name).write_text("old")
    withdraw(config.resolve(name), config)
    assert not config.resolve(name).exists()


@pytest.mark.parametrize("name", ["list.csv", "list.json"])
@pytest.mark.parametrize("ids", [[], ["a"], ["=1+1"]])
def test_an_export_is_known_without_a_config(tmp_path, name, ids):
    export(ids, tmp_path / name)
    withdraw_if_exported(tmp_path / name)
    assert not (tmp_path / name).exists()


def test_without_a_config_no_file_of_the_users_is_removed_however_like_an_export_it_is(tmp_path):
    for name in ("list.csv", "extended.csv"):
        export(["a"], tmp_path / name)
    (tmp_path / "list.csv").rename(tmp_path / "optouts.csv")
    (tmp_path / "extended.csv").write_text("customer_id\na\nb\n")
    (tmp_path / "optouts.json").write_text('["a"]')
    files = set(tmp_path.iterdir())
    for path in files:
        withdraw_if_exported(path)
    assert set(tmp_path.iterdir()) == files


def test_a_list_is_exported_without_a_cache_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    export(["a"], tmp_path / "list.csv")
    assert (tmp_path / "list.csv").read_text() == "customer_id\na\n"


@pytest.mark.parametrize("options", [[], ["--config", "nowhere.toml"]])
def test_the_command_removes_an_old_list_and_never_the_labels_with_or_without_a_config(desk, options):
    export(["a"], desk.folder / "list.csv")
    (desk.folder / "labels.csv").write_text("customer_id\na\n")
    for name in ("list.csv", "labels.csv"):
        line = [sys.executable, "-m", "evalcore.flows.cli", "gate", "--export", name, *options]
        done = subprocess.run(line, cwd=desk.folder, capture_output=True, check=False)
    assert done.returncode == 2
    assert [path.name for path in desk.folder.glob("*.csv")] == ["labels.csv"]
