"""The auction solver: an exact solve on a shortlist of cells, and a proof that no other cell matters."""
