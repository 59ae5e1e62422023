"""A book along paths of the market: their sources, and each date's values on the device."""
