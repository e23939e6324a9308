"""What starts work: the Prefect flows and the command line."""
