"""What counts as evidence for resuming."""

from tests.support.bench import Crowd


def test_a_model_just_under_its_floor_cannot_resume_on_the_lists_of_its_pause():
    crowd = Crowd(customers=20_000, slope=1.92, seasonality=0)  # its lists have a precision of 0.6
    crowd.set(acceptance={"precision": 0.7})
    while not crowd.incidents:
        crowd.run_weeks(1)
    crowd.run_weeks(6)
    for _ in range(4):
        crowd.run_weeks(1)
        assert not any(standing.evidence.met for standing in crowd.status(crowd.week).incidents)
    history = crowd.history
    paused = [card for card in history.scorecards.values() if card.batch_date not in history.released]
    assert len(paused) > 4 and sum(card.metrics.precision.value for card in paused) / len(paused) < 0.67
