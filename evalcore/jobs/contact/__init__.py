"""The gate, and the decisions by people that open and close it."""
