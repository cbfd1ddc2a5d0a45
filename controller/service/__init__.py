"""The long-running controller behind `plugkeep serve`."""
