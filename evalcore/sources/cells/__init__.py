"""Raw cells as ids, categories, numbers and times."""
