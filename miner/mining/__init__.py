"""Costs, solvers and pairs: arrays in, arrays out."""
