"""Users' files and queries, read into typed arrays.

`inputs` says what a programme reads. `batches`, `past`, `events`, `feed` and `exported` each read one thing,
`frames` stands in for files, and `proposals` reads samples for `init`.
A source goes through `reader`, which has one of `formats` make a `table` of raw cells within the `limits`, and keeps
the rows that its `where` asks for. `cells` then turns each column into ids, categories, numbers or times.
"""
