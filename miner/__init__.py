"""Hard pairs for Siamese networks, chosen by linear assignment."""
