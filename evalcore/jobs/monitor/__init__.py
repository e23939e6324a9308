"""Taking in batches and labels: check, evaluate and backfill."""
