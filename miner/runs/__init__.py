"""A run on disk: all that the miner and the dashboard share."""
