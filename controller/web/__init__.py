"""The dashboard, the JSON API and the metrics. They read the log, and never a home."""
