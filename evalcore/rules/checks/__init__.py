"""The instant checks of a batch. `catalogue` lists them all."""
