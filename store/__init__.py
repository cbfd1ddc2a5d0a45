"""Remember: typed events, the log, the state folded from it, and content-addressed files."""
