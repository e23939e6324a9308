"""Telling people: pages, messages, status and metrics."""
