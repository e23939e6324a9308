"""Which model may be released, and which batches it is compared with."""
