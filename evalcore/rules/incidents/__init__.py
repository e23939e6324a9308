"""What follows from the checks and triggers: incidents, permits, and the way back."""
