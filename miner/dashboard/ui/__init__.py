"""Widgets, figures, the address and assets: what pages are built from."""
