"""A seeded subscriber base with known truth and named faults."""
