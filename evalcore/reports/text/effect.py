"""The opening verdict on the effect of contact."""

from evalcore.reports.text.verdicts import Headline
from evalcore.rules.records.effect import Effect


def of_effect(effect: Effect) -> Headline:
    """What the holdout shows. A proven loss comes first, then a fall in churn that does not last, then one that may."""
    if effect.pays == "loses":
        return Headline("bad", "Contact raises churn" if effect.verdict == "harms" else "Contact loses money")
    if effect.verdict != "helps":
        return Headline("plain", "The holdout cannot tell yet")
    courses = [horizon.course for horizon in effect.horizons if horizon.course != "cannot_tell"]
    if courses and courses[-1] == "delays":
        return Headline("warn", "Contact delays churn, but no lasting effect shows")
    if effect.newest_loss:
        return Headline("warn", "Contact has lowered churn, but a recent list does not pay")
    if effect.days is None:  # a stored result with no horizons
        return Headline("good", "Contact lowers churn" + (", and pays" if effect.pays == "gains" else ""))
    if effect.pays != "gains":
        return Headline("good", f"Contact lowers churn within {effect.days} days")
    return Headline("good", f"Contact lowers churn, and pays over {effect.pays_days} days")
