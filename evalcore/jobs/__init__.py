"""One use case a file: read, decide, commit, then render and page."""
