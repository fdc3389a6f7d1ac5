"""Order rows from a root on their neighbour graph: pseudotime, lineages, fates, cycles and trends."""
