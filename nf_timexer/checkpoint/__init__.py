"""What outlives a model: the saved format, its migrations, and transfer to another model."""
