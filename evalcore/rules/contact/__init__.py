"""The list, the cooldown, the holdout, and what contact achieves."""
