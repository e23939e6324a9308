"""The typed, frozen policy: its schema, its kinds of value, and the file that it is read from."""
