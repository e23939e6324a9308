"""One reader for each kind of file or database. All give a table of raw cells."""
