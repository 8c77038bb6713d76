"""Whether this machine can train: what is installed, and checks of the device against the CPU."""
