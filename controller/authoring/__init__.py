"""For those who write plugins: what each harness makes of a bundle, and the files for Claude Code."""
