"""`EGraph`, an e-graph that grows."""
