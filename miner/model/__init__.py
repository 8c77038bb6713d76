"""The network: building it, running it on a device, and its checkpoints."""
