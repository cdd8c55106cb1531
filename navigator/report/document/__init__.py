"""A report to send, as plain data. `model` declares it, `building` makes it, and `rendering` writes it."""
