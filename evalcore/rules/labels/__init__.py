"""What became of the customers, and whether the label feed can be believed."""
