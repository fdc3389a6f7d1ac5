"""Scores of partitions and hierarchies."""
