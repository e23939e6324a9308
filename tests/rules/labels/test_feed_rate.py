"""A step in the label feed's rate, on daily counts of events in three ranges of scores."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from evalcore.rules.labels import feed_rate
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.scorecards import EventCounts
from tests.support.desk import sunday

WEEKS, STEP = 40, 12 * 7 + 3
DAYS = np.arange(WEEKS * 7 + 30)
FIRST_WHOLE = 13  # the first window that starts after the step


def steady(a_month=1000):
    """The expected events of each day, by range of scores."""
    return np.outer(np.ones(len(DAYS)), [0.05, 0.2, 0.75]) * a_month / 30


def stepped(factor, a_month=1000, until=None):
    rates = steady(a_month)
    rates[STEP:until] *= factor
    return rates


def doubted(rates, *, seed=0, accept_in=None, grown_base=1, grown_events=1, events_are_churn=True):
    """The weeks whose 30-day windows are suspect, when each is judged as it matures."""
    events, measured = np.random.default_rng(seed).poisson(rates), []
    for week in range(WEEKS):
        inside = events[week * 7 : week * 7 + 30]
        inside = inside * (grown_events if week >= FIRST_WHOLE else 1)
        parts = tuple(tuple(part.sum(axis=0)) for part in np.array_split(inside, 4))
        counts = EventCounts(parts, inside.sum(axis=1).max(), 10_000 * (grown_base if week >= FIRST_WHOLE else 1))
        accepted = [earlier for earlier in measured if earlier.accepted]
        window = SimpleNamespace(
            check=SimpleNamespace(batch_date=sunday(week)), days=30, earlier=measured, accepted=accepted
        )
        suspect = feed_rate.step(window, counts, events_are_churn=events_are_churn) is not None
        accepting = suspect and week == accept_in
        code = feed_rate.CODE if suspect and not accepting else None
        measured.append(
            SimpleNamespace(
                batch_date=sunday(week),
                days=30,
                counts=counts,
                doubt=code and Fact(code),
                accepted={feed_rate.CODE: 1.0} if accepting else {},
            )
        )
    return [week for week in range(WEEKS) if measured[week].doubt]


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("events_are_churn", [True, False])
def test_a_step_is_suspect_from_the_windows_that_straddle_it_and_never_heals(factor, events_are_churn):
    weeks = doubted(stepped(factor), events_are_churn=events_are_churn)
    assert weeks[0] in (10, 11) and weeks == list(range(weeks[0], WEEKS))


FIRST_OF_MONTH = np.array([(sunday(0) + timedelta(int(day))).day == 1 for day in DAYS])[:, None]


@pytest.mark.parametrize(("factor", "events_are_churn"), [(0.5, False), (0.25, True)])
def test_a_step_is_found_in_a_feed_of_billing_days(factor, events_are_churn):
    assert doubted(steady() * 30 * FIRST_OF_MONTH, events_are_churn=events_are_churn) == []
    weeks = doubted(stepped(factor) * 30 * FIRST_OF_MONTH, events_are_churn=events_are_churn)
    assert set(weeks) >= set(range(FIRST_WHOLE, WEEKS))


def test_one_heavy_billing_day_of_cancellations_is_no_step():
    """Five windows share that day, so a doubt would last long enough to pause a sound model."""
    assert doubted(stepped(1.9, until=STEP + 30) * 30 * FIRST_OF_MONTH) == []


def test_a_feed_of_a_few_dozen_events_a_month_is_too_small_to_show_a_step():
    assert doubted(stepped(0.4, a_month=60)) == []


def test_a_fortnight_of_half_the_events_is_no_step():
    assert doubted(stepped(0.5, until=STEP + 14)) == []


def test_an_accepted_step_is_the_usual_level_and_a_second_one_is_suspect():
    rates = stepped(0.5)
    first = doubted(rates)[0]
    assert doubted(rates, accept_in=first) == []
    rates[30 * 7 :] *= 0.5
    assert doubted(rates, accept_in=first)[-9:] == list(range(31, WEEKS))


def test_a_mended_feed_ends_the_doubt():
    assert doubted(stepped(0.5, until=25 * 7))[-1] in (22, 23)


def test_a_fortnights_dip_and_a_surge_end_their_own_doubt():
    rates = stepped(0.5, until=STEP + 14)
    rates[STEP + 14 : STEP + 28] *= 1.5
    assert len(doubted(rates)) <= 2


@pytest.mark.parametrize("by_range", [(1, 1, 0.1), (1, 0.2, 0.2), (10, 1.5, 0.27), (8, 4, 1)])
def test_a_failing_model_is_not_excused(by_range):
    assert doubted(stepped(by_range)) == []


def test_lost_purchases_are_suspect_even_if_the_model_fails_at_the_same_time():
    rates = steady()[:, ::-1] * [1, 1, 1.5]
    rates[STEP:] = rates[0].sum() * np.array([0.5, 0.3, 0.2]) / 2
    assert set(doubted(rates, events_are_churn=False)) >= set(range(FIRST_WHOLE, WEEKS))


@pytest.mark.parametrize("grown_events", [1, 2])
def test_a_growth_campaign_is_no_step_whether_or_not_the_newcomers_have_events(grown_events):
    assert doubted(steady(), grown_base=2, grown_events=grown_events) == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("a_month", "shock", "season"), [(1000, 0.25, 0), (1000, 0, 0.35), (60, 0, 0.1)])
def test_shocks_seasons_and_small_bases_raise_no_doubt(a_month, shock, season, seed):
    weekly = np.random.default_rng(seed).normal(0, shock, len(DAYS))[DAYS // 7]
    swing = season * np.sin(2 * np.pi * (DAYS / 365 + seed / 4))
    assert doubted(steady(a_month) * np.exp(weekly + swing)[:, None], seed=seed) == []
