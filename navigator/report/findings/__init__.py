"""A module for each kind of finding, with a `KIND`. The folder is read, so a new one needs no registering."""
