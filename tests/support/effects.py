"""`effect` on a bench, and years of two arms as plain arrays."""

import numpy as np

from evalcore.rules.contact.prices import current_economics
from evalcore.rules.effect.cohorts import cohorts_of
from evalcore.rules.effect.first_window import effect_of
from evalcore.rules.effect.follow_up import followed_up
from evalcore.rules.effect.responders import BANDS, bands, group_effects
from evalcore.rules.labels.feed_health import Feed
from evalcore.rules.labels.trusted_days import trusted_days
from evalcore.stats.sequential import Trial
from tests.support.frames import events_of

PLANS = ("basic", "plus", "premium")
TENURES = ("new", "settled", "old")
REGIONS = ("East", "North", "South", "West")


def effect_on(bench, *, events=None, through=None):
    """What the job would give at the bench's last run, by default on the feed that it last scored."""
    history, config, shelf = bench.history, bench.config, bench.shelf

    def frozen(check):
        card = history.scorecards.get(check.id)
        return shelf.batches.get(check.id), shelf.outcomes[card.outcomes_digest] if card else None

    feed = Feed(
        through or history.feed.complete_through,
        None,
        lambda: events_of(bench.events, config) if events is None else events,
    )
    lists = bench.released_lists()
    cohorts = cohorts_of(history, bench.arms(), listing_of=lists.get, frozen=frozen, config=config)
    labels = trusted_days(feed, history, since=cohorts[0].batch_date, now=bench.now, config=config)
    in_window = effect_of(history, bench.now, current_economics(history, config.economics), logged=False)
    return followed_up(in_window, cohorts, labels, history=history, config=config)


def yearly_looks(seed, prevented, *, newcomers=150, risks=(0.3, 0.8), looks=52):
    """The 13 groups' effects after each list. `prevented(risk, plan)` is by how much contact lowers each risk."""
    rng, size = np.random.default_rng(seed), newcomers * looks
    risk, held = rng.uniform(*risks, size), rng.random(size) < 0.2
    plan = rng.choice(3, size, p=[0.5, 0.3, 0.2])
    columns = {
        "score": (BANDS, np.concatenate([bands(scores) for scores in np.split(risk, looks)])),
        "plan": (PLANS, plan),
        "tenure": (TENURES, rng.choice(3, size, p=[0.1, 0.3, 0.6])),
        "region": (REGIONS, rng.integers(0, 4, size)),
    }
    churned = rng.random(size) < np.where(held, risk, risk - prevented(risk, plan))
    for seen in range(newcomers, size + 1, newcomers):
        groupings = {name: (labels, places[:seen]) for name, (labels, places) in columns.items()}
        trial = Trial(held[:seen], np.full(seen, 0.2))
        yield group_effects(trial, groupings, churned=churned[:seen], counted=np.ones(seen, bool))
