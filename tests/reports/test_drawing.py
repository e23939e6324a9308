import re
from datetime import date
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcore.reports.charts import batch_charts
from evalcore.reports.charts.chart import Axis, Chart, Flag, dots, level, line, steps
from evalcore.reports.charts.drawing import draw
from evalcore.reports.text.words import listed, number, printable
from evalcore.rules.records.scorecards import Group
from evalcore.stats.estimate import Estimate


def drawn(*marks, x=None, y=None):
    return ElementTree.fromstring(draw(Chart("Title", "Says.", x or Axis(), y or Axis(), marks)))


def corners(svg, style):
    path = svg.find(f"g[@class='{style}']/path").get("d")
    return [(float(x), float(y)) for x, y in re.findall(r"[ML] (\S+) (\S+)", path)]


def labels(svg):
    return [each.text for each in svg.iter("text")]


def test_a_value_is_drawn_level_with_its_tick():
    svg = drawn(line([(0, 0.2), (1, 0.8)]), y=Axis(unit="percent", limits=(0, 1)))
    ticks = {each.text: float(each.get("y")) - 4 for each in svg.iter("text")}
    (left, low), (right, high) = corners(svg, "main line")
    assert (low, high) == (ticks["20%"], ticks["80%"])
    assert left < right and high < low


def test_a_line_breaks_at_an_unknown_value_and_steps_hold_until_the_next():
    assert line([(0, 1), (1, None), (2, 3), (3, 0)]).shapes == (((0, 1),), ((2, 3), (3, 0)))
    assert steps([(0, 0), (40, 1100), (100, 2000)]).shapes[0][:5] == (
        (0, 0),
        (40, 0),
        (40, 1100),
        (100, 1100),
        (100, 2000),
    )


@given(st.lists(st.floats(-1e15, 1e15).map(lambda value: round(value, 9)), max_size=5))
def test_any_values_are_drawn_inside_the_picture(values):
    svg = drawn(dots(enumerate(values)), level(0))
    *_, width, height = map(float, svg.get("viewBox").split())
    assert all(0 <= x <= width and 0 <= y <= height for x, y in (corners(svg, "main dots") if values else []))


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (date(2026, 1, 4), ["4 Jan"]),
        (date(2026, 1, 18), ["18 Jan", "11 Jan", "4 Jan"]),
        (date(2026, 5, 3), ["2026", "Feb", "Mar", "Apr", "May"]),
        (date(2027, 12, 19), ["2026", "May", "Sep", "2027", "May", "Sep"]),
    ],
)
def test_a_calendar_axis_has_few_ticks_at_any_span(last, expected):
    days = Axis(unit="day", include=(date(2026, 1, 4).toordinal(), last.toordinal()))
    assert labels(drawn(x=days, y=Axis(rows=("row",))))[:-1] == expected


@pytest.mark.parametrize(
    ("unit", "limits", "expected"),
    [
        ("number", (0, 1), ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        ("number", (-30, 70), ["−20", "0", "20", "40", "60"]),
        ("number", (1, 12), ["2", "4", "6", "8", "10", "12"]),  # steps of 5 would leave two ticks
        ("number", (0, 2), ["0", "0.5", "1.0", "1.5", "2.0"]),
        ("whole", (0, 2), ["0", "1", "2"]),
        ("percent", (0.1, 0.3), ["10%", "15%", "20%", "25%", "30%"]),
        ("number", (0, 45_000), ["0", "10k", "20k", "30k", "40k"]),
    ],
)
def test_an_axis_has_three_to_six_round_ticks(unit, limits, expected):
    assert labels(drawn(x=Axis(unit=unit, limits=limits), y=Axis(rows=("row",))))[:-1] == expected


def test_users_text_in_a_chart_stays_text():
    text = '"><script>&'
    svg = ElementTree.fromstring(draw(Chart(text, "Says.", Axis(title=text), Axis(), ())))
    assert svg.get("aria-label") == f"{text}. Says." and text in labels(svg)


def test_a_models_name_keeps_its_end_where_versions_differ():
    chart = Chart("Title", "Says.", Axis(), Axis(), (), flags=(Flag(0.5, "EM_GBOOST_2026A", "second"),))
    assert "EM…_2026A" in labels(ElementTree.fromstring(draw(chart)))


def test_a_long_label_keeps_both_its_ends():
    assert labels(drawn(y=Axis(rows=("a" * 50 + "z", "套" * 50 + "餐"))))[-2:] == [
        "a" * 7 + "…" + "a" * 13 + "z",
        "套" * 3 + "…" + "套" * 6 + "餐",
    ]


def test_a_proven_gap_comes_before_a_larger_one_that_may_be_chance():
    noisy = Group("plan", "small", 14, 5, 0.59, Estimate(0.36, 0.16, 0.61))
    proven = Group("plan", "large", 5000, 750, 0.10, Estimate(0.15, 0.14, 0.16))
    unknown = Group("plan", "two", 2, 1, 0.1, Estimate(reason="too few customers to tell"))
    assert batch_charts.by_gap([noisy, unknown, proven]) == [proven, noisy]


def test_numbers_and_users_text_read_plainly():
    assert [number(value) for value in (None, float("nan"), -0.001, -1234.5)] == ["–", "–", "0.00", "−1,234.50"]
    assert printable("a\x1b[2J\nb\u202e套餐") == "a\\x1b[2J b\\u202e套餐"
    assert [listed("abcdef"[:n]) for n in (1, 3, 6)] == ["a", "a, b and c", "a, b, c, d and 2 more"]
