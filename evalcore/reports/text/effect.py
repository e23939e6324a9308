"""The opening verdict on the effect of contact."""

from evalcore.reports.text.verdicts import Headline
from evalcore.rules.records.effect import Effect


def of_effect(effect: Effect) -> Headline:
    """What the holdout shows. A proven loss comes before a proven fall in churn."""
    if effect.pays == "loses":
        return Headline("bad", "Contact raises churn" if effect.verdict == "harms" else "Contact loses money")
    if effect.verdict == "helps":
        return Headline("good", "Contact lowers churn" + (", and pays" if effect.pays == "gains" else ""))
    return Headline("plain", "The holdout cannot tell yet")
