"""The sentences of `effect`."""

PHRASES = {
    "effect.too_early": "Too early to tell what contact achieves: {reason}.",
    "effect.helps": "Contact lowers churn by about {points:.1f} points.",
    "effect.harms": "Contact raises churn by about {points:.1f} points.",
    "effect.unclear": "The holdout cannot yet tell whether contact changes churn.",
    "effect.gains": "It pays for itself.",
    "effect.loses": "It loses money.",
    "effect.pays_unclear": "Whether it pays is not yet clear.",
    "effect.pays_unclear_for": "Whether it pays is not yet clear; at the assumed effect that takes {weeks} more weeks.",
}
