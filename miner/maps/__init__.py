"""A refresh's embeddings in two dimensions."""
