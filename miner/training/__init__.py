"""The built-in trainer: its loop, losses, recipes, optimisers and augmentation."""
