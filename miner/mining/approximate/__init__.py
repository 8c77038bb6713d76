"""Mining in near-linear time: shortlists from a search of nearby clusters, and an auction on those."""
