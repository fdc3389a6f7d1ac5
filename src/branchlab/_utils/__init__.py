"""Shared utilities, with one responsibility each."""
