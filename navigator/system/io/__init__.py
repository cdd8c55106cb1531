"""Disk, hard-fault and file operations, and the names of their files."""
