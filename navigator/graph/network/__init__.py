"""Links between packets, and across the layers of the network stack."""
