"""The append-only ledger and the frozen batches."""
