"""Sentences, for the terminal, messages and pages alike."""
