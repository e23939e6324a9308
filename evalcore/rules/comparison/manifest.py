"""What a comparison records about itself before any model has run: its folds, settings and digests."""

from dataclasses import replace
from datetime import date, datetime

from evalcore.config.economics import Economics
from evalcore.config.schema import Compare, Config
from evalcore.digest import digest
from evalcore.rules.comparison.folds import Split
from evalcore.rules.records.comparisons import Comparison
from evalcore.rules.records.facts import Fact, fact

_SHAPING = ("compare", "features", "economics", "acceptance", "scorecard", "contact")  # sections behind the figures


def seeds_of(settings: Compare) -> tuple[int, ...]:
    """The training seeds in their order, without repeats."""
    return tuple(dict.fromkeys(settings.seeds))


def models_digest(config: Config) -> str:
    """A digest of the settings that decide what the challengers are and what they learn from."""
    settings = config.policy["compare"]
    return digest(
        settings["challengers"], settings["train_weeks"], config.features.numeric, config.features.categorical
    )


def outline(
    split: Split, config: Config, *, economics: Economics, seen: set[date], libraries: dict[str, str], now: datetime
) -> Comparison:
    """A comparison's manifest, before any model has run. `seen` holds the batches that earlier ones have used."""
    settings = config.compare
    seen_before = tuple(fold.test for fold in split.folds if fold.test in seen)
    return Comparison(
        at=now,
        version=split.version,
        summary=split.failure or fact("compare.not_run"),
        primary_metric=settings.primary_metric,
        cap=config.contact.cap,
        horizon_days=config.labels.horizon_days,
        economics=economics,
        train_weeks=settings.train_weeks,
        seeds=seeds_of(settings),
        resamples=settings.resamples,
        policy_digest=config.digest,
        inputs_digest=digest(
            [[vars(batch) for batch in (fold.test_batch, *fold.train_batches)] for fold in split.folds],
            [config.policy[section] for section in _SHAPING],
            [batch.data_digest for fold in split.folds for batch in fold.lead_in],
        ),
        libraries=libraries,
        folds=split.folds,
        development=bool(seen_before),
        seen_before=seen_before,
        notes=split.notes,
        failure=split.failure,
        cooldown_days=config.contact.cooldown_days,
        holdout_share=config.contact.holdout_share,
        models_digest=models_digest(config),
    )


def abandoned(planned: Comparison, reason: Fact) -> Comparison:
    """The record of a comparison that stopped. It has no fold, so it uses up no batch."""
    return replace(planned, summary=reason, failure=reason, folds=(), development=False, seen_before=(), notes=())
