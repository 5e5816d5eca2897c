"""What the tests, the benchmarks and CI share. It needs only the standard library."""
