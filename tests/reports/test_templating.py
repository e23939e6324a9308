import pytest
from jinja2 import DictLoader, Environment

from evalcore.reports.templating import CompiledTemplates


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def rendered(design, word, source="{{ 1 | word }}"):
    """A filter of a constant is applied when the template is compiled, so `word` shows when that was."""
    templates = Environment(loader=DictLoader({"page": source}), bytecode_cache=CompiledTemplates(design))
    templates.filters["word"] = lambda _: word
    return templates.get_template("page").render()


def test_a_template_is_compiled_again_only_when_it_or_the_code_around_it_changes():
    assert rendered("design 1", "first") == "first"
    assert rendered("design 1", "second") == "first"
    assert rendered("design 2", "third") == "third"
    assert rendered("design 2", "fourth", "{{ 2 | word }}") == "fourth"


@pytest.mark.parametrize("kept_bytes", [0, 20, -5])
def test_a_damaged_copy_is_compiled_again(tmp_path, kept_bytes):
    rendered("design", "first")
    [file] = tmp_path.rglob("*.cache")
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert rendered("design", "second") == "second"


def test_pages_are_rendered_without_a_cache_folder(tmp_path):
    (tmp_path / "churnwatch").touch()
    assert rendered("design", "first") == "first"


def test_a_template_is_compiled_again_after_an_upgrade_of_jinja(monkeypatch):
    rendered("design", "first")
    monkeypatch.setattr("jinja2.__version__", "99")
    assert rendered("design", "second") == "second"


@pytest.mark.parametrize("folder", ["churnwatch", "churnwatch/templates"])
def test_no_code_is_taken_from_a_folder_that_others_can_write_to(tmp_path, folder):
    rendered("design", "first")
    (tmp_path / folder).chmod(0o777)
    assert rendered("design", "second") == "second"


def test_no_code_is_taken_from_another_users_folder(monkeypatch):
    rendered("design", "first")
    monkeypatch.setattr("os.geteuid", lambda: -1)
    assert rendered("design", "second") == "second"


def test_a_relative_cache_home_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", "here")
    rendered("design", "first")
    assert [folder.name for folder in tmp_path.iterdir()] == ["home"]
