"""A module for each family of things that are compared. Each declares its `AREAS`, and the folder is read."""
