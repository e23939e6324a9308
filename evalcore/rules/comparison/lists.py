"""The lists that a model would have made in a comparison's test batches, under the whole contact policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from evalcore.config.economics import Economics, EconomicsSection
from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.contact.listing import ListPolicy, build_list, in_cooldown, policy_of
from evalcore.rules.contact.stakes import stakes_of
from evalcore.rules.records.checks import Check
from evalcore.stats.arrays import Floats, Ints, Keys
from evalcore.stats.bootstrap.lists import Queue, reach
from evalcore.stats.ranking import rank


@dataclass(frozen=True)
class Logged:
    """A frozen batch with the champion's scores, and its check."""

    check: Check
    batch: Batch


@dataclass(frozen=True)
class Turn:
    """One model's scores for one batch, and the policy that it lists by."""

    scores: Floats
    policy: ListPolicy


@dataclass(frozen=True)
class Played:
    """One model's list for one batch."""

    rows: Ints  # best first
    queue: Ints  # `rows`, and the eligible rows that would move up if some of those were not there
    cooling: Keys  # whom the model's own earlier lists kept off it


def challenger_policy(config: Config, threshold: float) -> ListPolicy:
    """The config's policy for a challenger. Groups' thresholds on the scale of the champion's ranks cannot apply."""
    policy = policy_of(config, threshold)
    return replace(policy, thresholds=None) if config.batches.score_is == "rank" else policy


def turn_of(scores: Floats, threshold: float | None, config: Config, *, is_champion: bool = True) -> Turn:
    """A model's turn under the config's policy. A threshold of None lists nobody."""
    if threshold is None:
        return Turn(scores, replace(policy_of(config, np.inf), thresholds=None))
    return Turn(scores, policy_of(config, threshold) if is_champion else challenger_policy(config, threshold))


def baseline_turn(values: Floats, config: Config, means: Economics) -> Turn:
    """A baseline's turn. Its values are no probabilities, so it fills the cap in their order and by nothing else."""
    order = rank(values)
    economics = EconomicsSection(cost=means.cost, save_rate=means.save_rate, value=means.value)
    policy = replace(policy_of(config, 0), thresholds=None, economics=economics)
    return Turn(1 - order.level / len(order.scores), policy)


def played(
    batches: Sequence[Logged], turns: Sequence[Turn | None], *, released: Mapping[date, Keys], config: Config
) -> list[Played]:
    """Each batch's list, with each starting a cooldown. `released` holds the real lists before the first batch.

    Where a model has no turn, the champion's scores make that list, so that the next one still meets a cooldown.
    """
    lists, results = dict(released), []
    for logged, own_turn in zip(batches, turns, strict=True):
        turn = own_turn or turn_of(logged.batch.scores, logged.check.threshold, config)
        if logged.batch.score_is != config.batches.score_is:  # groups' thresholds are on today's scale
            turn = replace(turn, policy=replace(turn.policy, thresholds=None))
        batch_date, cap = logged.check.batch_date, turn.policy.cap
        batch = replace(logged.batch, scores=turn.scores, listed=None)
        cooling = in_cooldown(lists, batch_date, turn.policy.cooldown_days)
        queue = build_list(batch, batch_date, replace(turn.policy, cap=reach(cap)), cooling=cooling).rows
        lists[batch_date] = batch.keys[queue[:cap]]
        results.append(Played(rows=queue[:cap], queue=queue, cooling=cooling))
    return results


def queue_of(batch: Batch, outcomes: Outcomes, rows: Ints, *, customers: Keys, config: Config) -> Queue:
    """These rows as the bootstrap takes them. Holdouts cost and save nothing, so only the contacted share counts.

    `customers` are the sorted keys of all test batches. Only a baseline lists a customer with no cost, save rate or
    value, who then counts for nothing.
    """
    stakes = stakes_of(batch, config.economics).take(rows)
    contacted = policy_of(config).contact_share
    return Queue(
        customer=np.searchsorted(customers, batch.keys[rows]),
        labels=outcomes.churned[rows],
        weights=outcomes.weights[rows],
        worth=np.where(stakes.known, stakes.worth * contacted, 0),
        cost=np.where(stakes.known, stakes.cost * contacted, 0),
    )
