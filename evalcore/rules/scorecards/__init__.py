"""The figures of batches whose labels have matured."""
