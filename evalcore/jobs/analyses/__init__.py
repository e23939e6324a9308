"""The analyst's questions: threshold, effect, replay and compare."""
