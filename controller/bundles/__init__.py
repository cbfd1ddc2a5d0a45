"""Read what authors write: bundles, templates and harness-configs."""
