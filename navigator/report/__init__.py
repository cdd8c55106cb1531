"""A trace as a whole: its facts, its problems, its findings and the report."""
