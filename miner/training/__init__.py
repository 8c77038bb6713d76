"""The built-in Siamese network, its training and its use."""
