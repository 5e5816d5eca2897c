"""What streams and stops cost, and how soon they reach another process."""
