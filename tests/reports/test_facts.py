"""Every fact in the source has a sentence that its values fill, and comes back from the ledger as it went in."""

import ast
import importlib
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcore.reports.text import phrases
from evalcore.reports.text.sentences import finding_kinds, say, template_of
from evalcore.rules.findings import FindingKind
from evalcore.rules.labels.trust import DETECTORS
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.triggers.catalogue import TRIGGERS
from evalcore.store.codec import decode, encode
from tests.reports.sentences import fields_of, sample_values

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Use:
    """A call that makes a fact."""

    place: str
    code: str
    names: frozenset[str]
    complete: bool  # False if `**values` may give more names


def choices(node, scope):
    """The literals that an expression can be, through `if` and the variables of `scope`. None if it is not known."""
    if isinstance(node, ast.Constant):
        return [node.value]
    branches = []
    if isinstance(node, ast.IfExp):
        branches = [node.body, node.orelse]
    elif isinstance(node, ast.Name):
        assignments = [other for other in ast.walk(scope) if isinstance(other, ast.Assign)]
        branches = [other.value for other in assignments if ast.unparse(other.targets[0]) == node.id]
    values = [choices(branch, scope) for branch in branches]
    return [value for some in values for value in some] if values and all(values) else None


def codes_of(call, scope, module):
    """The codes that a call can make: empty if it makes no fact, and None if they cannot be read."""
    function = call.func
    if isinstance(function, ast.Name) and function.id == "fact":
        return choices(call.args[0], scope)
    if isinstance(function, ast.Attribute) and function.attr == "found":
        owner = ast.unparse(function.value)
        if not owner.rpartition(".")[2].isupper():
            return []  # a detector's kind, which is known only when it runs
        kind = importlib.import_module(module)
        for name in owner.split("."):
            kind = getattr(kind, name)
        assert isinstance(kind, FindingKind)
        variants = choices(call.args[0], scope) if call.args else [None]
        return variants and [f"{kind.code}.{variant}" if variant else kind.code for variant in variants]
    return []


@pytest.fixture(scope="module")
def trees():
    paths = sorted([*(ROOT / "evalcore").rglob("*.py"), *(ROOT / "flows").rglob("*.py")])
    return {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in paths}


@pytest.fixture(scope="module")
def uses(trees):
    uses = []
    for path, tree in trees.items():
        module = ".".join(path.with_suffix("").parts)
        calls = [(node, scope) for scope in tree.body for node in ast.walk(scope) if isinstance(node, ast.Call)]
        for call, scope in calls:
            place, codes = f"{path}:{call.lineno}", codes_of(call, scope, module)
            assert codes is not None, f"{place}: write the fact's code as a literal"
            names = [keyword.arg for keyword in call.keywords]
            uses += [Use(place, code, frozenset(filter(None, names)), None not in names) for code in codes]
    assert len(uses) > 100
    return uses


def declared_codes():
    """Each code as often as it is declared."""
    tables = [module.PHRASES for module in vars(phrases).values() if hasattr(module, "PHRASES")]
    tables += [declaration.sentences for declaration in (*TRIGGERS, *finding_kinds())]
    return [code for table in (*tables, DETECTORS) for code in table]


def test_every_fact_has_a_template_and_gives_it_all_its_values(uses):
    declared = set(declared_codes())
    assert [(use.place, use.code) for use in uses if use.code not in declared] == []
    lacking = [(use.place, fields_of(template_of(use.code)).keys() - use.names) for use in uses if use.complete]
    assert [(place, names) for place, names in lacking if names] == []


def test_every_template_is_used(uses):
    used = {use.code for use in uses} | set(DETECTORS) | {detector.finding.code for detector in DETECTORS.values()}
    assert set(declared_codes()) - used == set()


def test_no_code_is_declared_twice(trees):
    assert [code for code, count in Counter(declared_codes()).items() if count > 1] == []
    assert len({trigger.code for trigger in TRIGGERS}) == len(TRIGGERS)
    for path, tree in trees.items():  # a key that is repeated in one table would hide the first
        for table in (node for node in ast.walk(tree) if isinstance(node, ast.Dict)):
            keys = [key.value for key in table.keys if isinstance(key, ast.Constant)]
            assert len(set(keys)) == len(keys), f"{path}:{table.lineno}"


def test_every_template_can_be_filled():
    for code in declared_codes():
        assert "{" not in say(Fact(code, sample_values(template_of(code)))), code


def test_dates_texts_that_look_like_dates_and_nested_facts_come_back_as_they_were():
    day = date(2026, 1, 4)
    inner = fact("inner", date=day, code="2026-01-04", values=(day, "2026-01-04", (1, 1.0, True, None)))
    outer = fact("outer", day=day, text="2026-01-04", one=inner, several=(inner, fact("bare")), nothing=())
    assert repr(decode(Fact, encode(outer))) == repr(outer)  # 1, 1.0 and True are equal, and are worded differently


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.dates()
NAMES = st.sampled_from(["date", "code", "values", "count"])


def facts_of(values):
    return st.builds(Fact, st.text(), st.dictionaries(NAMES, values))


@given(facts_of(st.recursive(SCALARS, lambda values: st.lists(values).map(tuple) | facts_of(values), max_leaves=8)))
def test_any_fact_comes_back_from_the_codec(original):
    assert decode(Fact, encode(original)) == original


def test_wording_any_fact_imports_neither_pandas_nor_pyarrow():
    """They would double the time that `status`, `history` and a closed gate take."""
    code = (
        "import sys; from evalcore.reports.text import sentences; sentences.finding_sentences(); "
        "sentences.trigger_sentences(); print({'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
