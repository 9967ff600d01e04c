"""What the scenario tests and the benchmarks share: real programs, started privately."""
