"""Finds the buffers of a file that is still being written: each once, and only when it is whole."""
