"""What every layer of the network stack logged, as one table, and the connections that it belongs to."""
