"""Named worlds that are harder on a monitor than the default one, and mixes of them.

In each of them the model is sound until `Subscribers.sharpness` or `fidelity` is lowered, and
`Subscribers.true_precision` gives the truth about any list.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalcore.simulation.subscribers import Traits

_NOISY_VERSIONS = {"ranking_noise": 0.2, "calibration_wobble": 0.15}

WORLDS: Mapping[str, Mapping[str, Any]] = {
    "weekly_retraining": {"retrain_weeks": 1, **_NOISY_VERSIONS},
    "monthly_retraining": {"retrain_weeks": 4, **_NOISY_VERSIONS},
    "billing_days": {"billing_day_share": 1.0},
    "some_on_the_first": {"first_of_month_share": 0.3},
    "all_on_the_first": {"first_of_month_share": 1.0},
    "dip_and_surge": {"dip_every_weeks": 26},
    "shocks": {"shocks": 0.25},
    "seasons": {"seasonality": 0.35},
    "better_offer": {"save_rate": 0.25, "final_save_rate": 0.6},
    "growth_campaign": {"campaign_growth": 0.5},
    "late_labels": {"labels_late_days": 3},
    "low_churn": {"log_hazard": -9.7},  # 1% a month at a slope of 1.92 to 2
}


def mix(base: Traits, *names: str) -> Traits:
    """`base` with the named worlds laid over it, as in `mix(Traits(20_000), "weekly_retraining", "shocks")`.

    Where two worlds set the same trait, the later one holds.
    """
    for name in names:
        if name not in WORLDS:
            raise ValueError(f"There is no world {name!r}. Choose from: {', '.join(WORLDS)}.")
        base = replace(base, **WORLDS[name])
    return base
