"""The view behind each HTML page, and its rendering."""
