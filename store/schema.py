"""The database's tables, and the migrations that lead to them.

`events` and `trees` are the log, and only ever grow. Every other table is a cache that may be dropped.
"""

import sqlite3
from pathlib import Path

from store.disk import locked
from store.errors import StoreError

FORMAT = 1  # the number of migrations, kept in `PRAGMA user_version`

CACHES = {
    "snapshots": "agent TEXT, fold INTEGER, seq INTEGER, count INTEGER, state BLOB, PRIMARY KEY (agent, fold, seq)",
    "hashes": "folder BLOB PRIMARY KEY, files TEXT",
}


def prepare(db: sqlite3.Connection, folder: Path | None) -> None:
    """Bring the database to this release's format. `folder` is None for one in memory."""
    found = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise StoreError(
            f"the store in {folder} has format {found}, and this plugkeep knows only {FORMAT}; upgrade plugkeep"
        )
    if found < FORMAT and folder is None:
        _migrate(db)
    elif found < FORMAT and folder:
        with locked(
            folder / "migration.lock", 60, StoreError("another plugkeep is still migrating the store")
        ):
            db.execute("PRAGMA journal_mode = WAL")
            _migrate(db)
    for table, columns in CACHES.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")


def _migrate(connection: sqlite3.Connection) -> None:
    from sqlite_utils import Database, Migrations

    migration = Migrations("plugkeep")

    @migration()
    def create_log(db: Database) -> None:
        columns = {"seq": int, "at": str, "agent": str, "type": str, "version": int, "body": str}
        events = db.create_table("events", columns, pk="seq", not_null=set(columns))
        events.create_index(["agent"])
        events.create_index(["agent", "type"])
        db.create_table("trees", {"digest": str, "listing": bytes}, pk="digest", not_null={"listing"})
        for table in ("events", "trees"):
            for change in ("update", "delete"):
                db.execute(
                    f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
                )

    migration.apply(Database(connection, execute_plugins=False))
    connection.execute(f"PRAGMA user_version = {FORMAT}")
