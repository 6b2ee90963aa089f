"""What a network's outputs mean under each family of losses."""
