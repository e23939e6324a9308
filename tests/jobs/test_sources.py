"""A programme reads whatever `Sources` it is given."""

from dataclasses import asdict

from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.rules.schedule import DAY
from tests.support.desk import cancellations, sunday, worked_example
from tests.support.frames import FrameSources


def test_frames_in_memory_are_checked_handed_out_and_scored(desk):
    desk.set(contact={"threshold": 0.5, "holdout_share": 0})
    (desk.folder / "labels.csv").unlink()
    (desk.folder / "through.txt").unlink()
    frame, sources = worked_example(), FrameSources(desk.config)
    sources.frames[sunday(0)] = frame
    with Programme(desk.config, sources=sources) as programme:
        assert check(programme, desk.at(0)).open
        assert set(gate(programme, desk.at(0, hour=12)).customers) == set(frame["customer_id"][:100])
        sources.events, sources.through = cancellations(0, frame), sunday(5) - DAY
        assert evaluate(programme, desk.at(5)).labels.scored == (sunday(0),)
        (card,) = programme.history().scorecards.values()
    assert asdict(card.confusion) == {"tp": 60, "fp": 40, "fn": 40, "tn": 860}
