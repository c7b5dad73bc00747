"""What the benchmarks that drive the whole program share."""
