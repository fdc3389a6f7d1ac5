"""Branches in unlabelled data, and whether they are real."""
