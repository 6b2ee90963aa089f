"""Fits the linear path by least squares."""
