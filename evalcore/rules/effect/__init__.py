"""What contact achieves, from the two arms."""
