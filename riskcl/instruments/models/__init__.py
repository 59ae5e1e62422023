"""Valuation models in float64, for base values and calibration."""
