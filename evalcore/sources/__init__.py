"""Users' files and queries, read into typed arrays."""
