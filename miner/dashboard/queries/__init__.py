"""A run's records as small typed results. Nothing here draws."""
