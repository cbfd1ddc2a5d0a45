"""The database: its tables, the migrations that lead to them, and opening it.

`events` and `trees` are the log, and only ever grow. Every other table is a cache that may be dropped.
"""

import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

from store.disk import locked, sync_path
from store.errors import StoreError

FORMAT = 1  # the number of migrations, kept in `PRAGMA user_version`
PATIENCE_MS = 60_000  # how long a write to the log waits for another writer

CACHES = {
    "snapshots": "agent TEXT, fold INTEGER, seq INTEGER, count INTEGER, state BLOB, PRIMARY KEY (agent, fold, seq)",
    "hashes": "folder BLOB PRIMARY KEY, files TEXT",
}


def connect(database: Path, *, create: bool) -> sqlite3.Connection:
    """Open the database in this release's format. One that is damaged or newer is refused as it is."""
    if create and not database.exists():
        _create(database)
    try:
        db = sqlite3.connect(database, timeout=PATIENCE_MS / 1000, isolation_level=None)
        try:
            _prepare(db, database)
        except BaseException:
            db.close()
            raise
    except sqlite3.OperationalError as error:
        raise StoreError(f"cannot open the store {database}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"the store {database} is damaged: {error}; put back a copy of it, or move it aside and provision "
            "again, which takes over the installed plugins"
        ) from None
    return db


def in_memory() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    _migrate(db)
    create_caches(db)
    return db


def create_caches(db: sqlite3.Connection) -> None:
    for table, columns in CACHES.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")


def drop_caches(db: sqlite3.Connection) -> None:
    for table in CACHES:
        db.execute(f"DROP TABLE IF EXISTS {table}")


def _prepare(db: sqlite3.Connection, database: Path) -> None:
    found = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        _close_untouched(db, database)
        raise StoreError(
            f"the store in {database.parent} has format {found}, and this plugkeep knows only {FORMAT}; "
            "upgrade plugkeep"
        )
    if found < 1:
        raise sqlite3.DatabaseError("it is empty, or is not plugkeep's")
    db.execute("PRAGMA synchronous = FULL")
    if found < FORMAT:
        with _migrating(database):
            _migrate(db)
    create_caches(db)


def _close_untouched(db: sqlite3.Connection, database: Path) -> None:
    """The last connection to close moves the write-ahead log into the database, unless it is read-only."""
    if (ahead := Path(f"{database}-wal")).exists() and ahead.stat().st_size:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as reader:
            reader.execute("PRAGMA user_version")
            db.close()


def _create(database: Path) -> None:
    """It appears whole or not at all, so an empty file is never mistaken for a new store."""
    folder = database.parent
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    # In this order: another run that is creating the store closes the folder before it puts anything there.
    if any(folder.iterdir()) and folder.stat().st_mode & 0o077:
        raise StoreError(
            f"{folder} holds other files and is open to other users; give the store a folder of its own"
        )
    folder.chmod(0o700)
    with _migrating(database):
        if database.exists():
            return
        draft = Path(f"{database}.new")
        # SQLite would apply a lost database's journal to this one.
        for stale in (draft, *(Path(f"{database}-{suffix}") for suffix in ("wal", "shm", "journal"))):
            stale.unlink(missing_ok=True)
        draft.touch(0o600)
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            _migrate(db)
            create_caches(db)
            db.execute("PRAGMA journal_mode = WAL")
        (folder / "blobs").mkdir(exist_ok=True)
        sync_path(draft)
        draft.rename(database)
        sync_path(folder)


def _migrating(database: Path) -> AbstractContextManager[None]:
    busy = StoreError("another plugkeep is still migrating the store")
    return locked(database.with_name("migration.lock"), PATIENCE_MS / 1000, busy)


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
