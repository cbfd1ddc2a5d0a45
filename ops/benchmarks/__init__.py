"""Benchmarks. Each module has a `main()`, and compares within one run."""
