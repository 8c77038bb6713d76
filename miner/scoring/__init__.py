"""Retrieval scores and rankings, from embeddings."""
