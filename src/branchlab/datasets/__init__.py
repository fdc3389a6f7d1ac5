"""Generators of branched and unbranched data."""
