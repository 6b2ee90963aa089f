"""Sums of forecasts over series and over steps, with the intervals of those sums."""
