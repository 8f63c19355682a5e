"""Distances, matchers, score fusion and threshold calibration."""
