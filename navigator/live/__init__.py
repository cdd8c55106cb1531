"""Follows trace files that are still being written."""
