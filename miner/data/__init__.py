"""Label files and folders, image decoding and its cache, splits, and the demo set."""
