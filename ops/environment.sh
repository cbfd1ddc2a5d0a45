# Sourced by ops/run, ops/test, ops/bench and .ci/run, which set $root to the checkout.
# `need SET` makes sure that $venv holds plugkeep with the extras of SET: run (none), test, lint or bench.

venv=$root/.venv

need() {
    # The folder is part of it, since a virtual environment does not survive a move.
    wanted="$root $(cat "$root/pyproject.toml" "$root/ops/constraints.txt" | cksum)"
    is_ready "$1" && return
    python=$(find_python) || {
        echo "plugkeep needs Python 3.11 or later, and none is on PATH." >&2
        exit 1
    }
    "$python" -I "$root/ops/environment.py" "$wanted" "$1" </dev/null >&2 || exit
}

is_ready() {
    [ -x "$venv/bin/python" ] && [ -f "$venv/ready-$1" ] &&
        IFS= read -r built <"$venv/ready-$1" && [ "$built" = "$wanted" ]
}

find_python() {
    for candidate in python3 python3.14 python3.13 python3.12 python3.11 python; do
        "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null 2>/dev/null &&
            echo "$candidate" && return
    done
    return 1
}
