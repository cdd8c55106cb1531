"""What each CPU and each thread was doing at each moment, from context switches and ReadyThread events."""
