"""What threads waited for: wakers, the critical path, and who had a CPU that a thread wanted."""
