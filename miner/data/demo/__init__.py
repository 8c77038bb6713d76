"""Synthetic humpback flukes, drawn by seeded code."""
