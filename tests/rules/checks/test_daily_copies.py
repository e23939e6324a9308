"""Daily scores barely change, and are no copies for that."""

import pytest

from evalcore.rules.schedule import DAY
from tests.support.bench import Bench
from tests.support.desk import customers


@pytest.mark.parametrize(
    ("days", "changed", "is_copy"), [(1, 6, False), (1, 1, True), (1, 0, True), (7, 6, True), (7, 42, False)]
)
def test_fewer_scores_need_to_change_in_a_day_than_in_a_week(days, changed, is_copy):
    bench, frame = Bench().set(schedule={"every": "day"}), customers(0)
    first = bench.check(0, frame)
    later = frame.assign(score=frame["score"].where(frame.index >= changed, frame["score"] / 2))
    second = bench.check(days / 7, later)
    assert second.batch_date == first.batch_date + DAY * days
    assert second.has("copied_batch") == is_copy
