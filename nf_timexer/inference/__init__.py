"""Trained weights at work: forecasts, and attributions of them."""
