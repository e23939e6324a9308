"""The rules that pause contact or ask for a review. `catalogue` lists them all."""
