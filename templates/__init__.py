"""Jinja2 pages, messages and the starter config."""
