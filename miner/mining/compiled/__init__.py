"""What the exact and the approximate solver share: Numba kernels, their threads, and products of embeddings."""
