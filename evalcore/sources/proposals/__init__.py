"""What `init` proposes from samples. It is the one place that guesses: each guess is written into the config."""
