"""The parts of the Packets view."""
