"""Setting the process up for months of jobs side by side, where a command is set up to be brief."""

import gc
import resource
import sys
from importlib import machinery, util

DESCRIPTORS = 8192


def prepare() -> None:
    """Call it before any registry is read."""
    gc.set_threshold(10_000, 10, 10)  # `main` has all but turned the collector off
    # Beside a job that only computes, another waits this long after each system call, and a start makes thousands.
    sys.setswitchinterval(0.0001)
    _import_from_source("tomli")  # its compiled form stops every other thread for a whole file: seconds
    _allow_descriptors()


def _import_from_source(package: str) -> None:
    found = util.find_spec(package)
    assert found and found.submodule_search_locations
    (folder,) = found.submodule_search_locations
    sys.path_importer_cache[folder] = machinery.FileFinder(folder, (machinery.SourceFileLoader, [".py"]))
    spec = util.spec_from_file_location(package, f"{folder}/__init__.py")
    assert spec and spec.loader
    sys.modules[package] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])


def _allow_descriptors() -> None:
    """launchd allows 256, which a few dozen jobs at once would use up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < DESCRIPTORS:
        wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(DESCRIPTORS, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
