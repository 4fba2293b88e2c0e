"""The inventory's tables. No format is promised, because a copy serves only the same version."""

# In `shares`, `proc` is NULL for a cluster's file, and `cluster` too for a path of no job. `size`
# and `going` are REAL, because a sum of integers would fail on a few huge sparse files.
SHARES = {
    "cluster": "INTEGER",
    "proc": "INTEGER",
    "path": "TEXT",
    "owner": "TEXT",
    "counts_for": "TEXT",
    "state": "TEXT",
    "since": "INTEGER",
    "device": "INTEGER",
    "largest": "INTEGER",  # Only in an item's first share. It is -1 if the item has no file.
    "kind": "TEXT",
    "size": "REAL",
    "allocated": "INTEGER",
    "on_disk": "INTEGER",
    "files": "INTEGER",
    "directories": "INTEGER",
    "going": "REAL",
    "is_transfer": "INTEGER",
    "inode": "TEXT",
    "names": "INTEGER",
}
FIGURES = "size", "allocated", "on_disk", "files", "directories", "going"
# These are 1 in one share of each job, so that their sums count jobs.
_COUNTS = {
    "jobs": "largest NOTNULL AND proc NOTNULL AND path = ''",
    "jobs_with_files": "jobs AND largest >= 0",
}
TOTALLED = *FIGURES, *_COUNTS

# Running totals of `shares`, so that most reports need not go through every job. Each table's
# `cluster` and `proc` are -1 for NULL, and 0 for any number that it does not tell apart.
TOTALS = {
    "by_owner": {
        "cluster": "iif(cluster ISNULL, -1, 0)",
        "proc": "iif(proc ISNULL, -1, 0)",
        **{name: name for name in ("owner", "counts_for", "state", "device", "kind")},
    },
    "by_cluster": {
        "cluster": "coalesce(cluster, -1)",
        "proc": "iif(proc ISNULL, -1, 0)",
        **{name: name for name in ("owner", "state", "device")},
    },
}
# These shares stay out of the totals. A hard link can come to count for somebody else, and a huge
# size would leave a rounding error behind when it is taken away again.
APART = f"(inode NOTNULL OR size > {2**34})"


def _totals(name: str) -> str:
    keys, figures = ", ".join(TOTALS[name]), ", ".join(TOTALLED)
    others = ", ".join([*TOTALS[name]][2:])
    return f"""
        CREATE TABLE {name} ({keys}, {figures}, shares, PRIMARY KEY ({keys})) WITHOUT ROWID;
        CREATE VIEW counted_{name} AS
            SELECT nullif(cluster, -1) AS cluster, nullif(proc, -1) AS proc, {others}, {figures}
            FROM {name}
            UNION ALL
            SELECT cluster, proc, {others}, {figures} FROM shares INDEXED BY apart
            WHERE {APART} AND is_counted;"""


SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA temp_store = MEMORY;

-- What the listings of the roots and of their numbered directories showed. See layout.py.
CREATE TABLE roots (number INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT UNIQUE);
CREATE TABLE levels (root, parent, name, stamp, PRIMARY KEY (root, parent, name)) WITHOUT ROWID;
CREATE TABLE places (
    root, level, cluster, proc, has_directory, is_swapping, PRIMARY KEY (root, level, cluster, proc)
) WITHOUT ROWID;
CREATE TABLE others (root, level, name, PRIMARY KEY (root, level, name)) WITHOUT ROWID;

-- The jobs that need not be read again until something changes. See changes.py.
CREATE TABLE known (
    cluster, proc, root, owner, alternate_root, is_notable, needs_advice, needs_commit, ad,
    ad_may_change, path, directory, transfer, note, listing, is_watched, listed_at, read_at,
    expires_at,
    PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;
CREATE TABLE read_once (cluster, proc);  -- The other jobs, which the next refresh drops.

-- What the jobs' directories and the other paths hold.
CREATE TABLE shares (
    {", ".join(map(" ".join, SHARES.items()))}, is_counted INTEGER,
    {", ".join(f"{name} AS ({value})" for name, value in _COUNTS.items())}
);
CREATE INDEX of_job ON shares (cluster, proc);
CREATE INDEX with_path ON shares (path) WHERE path != '';
CREATE INDEX by_largest ON shares (largest) WHERE largest NOTNULL;
CREATE INDEX apart ON shares (inode) WHERE {APART};
CREATE VIEW counted AS SELECT rowid, * FROM shares WHERE is_counted;
{"".join(map(_totals, TOTALS))}
CREATE TABLE problems (cluster INTEGER, proc INTEGER, has_path, severity INTEGER, text TEXT);
CREATE TABLE hints (cluster INTEGER, proc INTEGER, hint TEXT);
CREATE TABLE volumes (device INTEGER PRIMARY KEY ON CONFLICT IGNORE, root TEXT);
CREATE TABLE attributes (
    name TEXT, cluster INTEGER, proc INTEGER, value TEXT, UNIQUE (name, cluster, proc)
);

CREATE TABLE chosen (cluster INTEGER, proc INTEGER);  -- A list of jobs for one statement.
CREATE TABLE progress (json TEXT);  -- Only in a copy.
"""
