"""How a model is trained: its objective, its optimiser, its batches and its callbacks."""
