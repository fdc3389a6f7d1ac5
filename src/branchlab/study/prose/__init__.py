"""Sentences and text tables that state a study's results, for any parameters."""
