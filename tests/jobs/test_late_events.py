"""One purchase that comes late, goes or moves revises just the batches whose windows it touches."""

import numpy as np
import pandas as pd

from evalcore.rules.schedule import DAY
from evalcore.sources.formats import any_file, text_blocks
from tests.support.desk import Desk, sunday


def test_a_change_anywhere_in_a_log_of_many_pieces_revises_only_its_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(any_file, "_PIECE_BYTES", 5000)
    monkeypatch.setattr(text_blocks, "_TAIL_BYTES", 100)
    desk, rng = Desk(tmp_path).set(labels={"churn_is": "no_event", "horizon_days": 14}), np.random.default_rng(0)
    ids = [f"c{number:03}" for number in range(300)]
    desk.events += [(ids[rng.integers(2, 300)], str(sunday(0) + DAY * (row % 56))) for row in range(1500)]
    desk.backfill(pd.DataFrame({"customer_id": ids, "score": rng.random(300)}) for _ in range(4))

    def revised():
        rng.shuffle(desk.events)
        labels = desk.evaluate(8).labels
        assert (labels.scored, labels.findings) == ((), ())
        return labels.revised

    assert revised() == ()
    late = ("c000", str(sunday(2) + DAY))
    desk.events.append(late)
    assert revised() == (sunday(1), sunday(2))
    desk.events[desk.events.index(late)] = other_customer = ("c001", late[1])
    assert revised() == (sunday(1), sunday(2))
    desk.events[desk.events.index(other_customer)] = moved = ("c001", str(sunday(1) + DAY))
    assert revised() == (sunday(0), sunday(2))
    desk.events.remove(moved)
    assert revised() == (sunday(0), sunday(1))
