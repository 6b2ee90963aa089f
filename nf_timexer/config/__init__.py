"""What a user asks for, checked once and frozen, and the plan that follows from it and the data."""
