"""Version 1 of history.db stays readable. Never change the statements below."""

import contextlib
import sqlite3
import time

from tests.support.pool import OWNER
from tests.support.spools import vanilla_job, write

VERSION_1 = """
CREATE TABLE volumes (root TEXT, time REAL, used INTEGER, inodes INTEGER, PRIMARY KEY (root, time))
    WITHOUT ROWID;
CREATE TABLE samples (id INTEGER PRIMARY KEY, time REAL);
CREATE TABLE accounts (id INTEGER PRIMARY KEY, root TEXT, owner TEXT, kind TEXT);
CREATE TABLE totals (sample INTEGER, account INTEGER, on_disk INTEGER, allocated INTEGER,
    inodes INTEGER, PRIMARY KEY (sample, account)) WITHOUT ROWID;
CREATE TABLE sizes (account INTEGER, cluster INTEGER, proc INTEGER, path TEXT, on_disk INTEGER,
    allocated INTEGER, inodes INTEGER, PRIMARY KEY (account, cluster, proc, path)) WITHOUT ROWID;
CREATE TABLE changes (sample INTEGER, account INTEGER, cluster INTEGER, proc INTEGER, path TEXT,
    on_disk INTEGER, allocated INTEGER, inodes INTEGER,
    PRIMARY KEY (sample, account, cluster, proc, path)) WITHOUT ROWID;
PRAGMA user_version = 1;
INSERT INTO volumes VALUES ('{root}', {now} - 7200, 0, 0), ('{root}', {now} - 60, 0, 0);
INSERT INTO samples VALUES (1, {now} - 7200), (2, {now} - 60);
INSERT INTO accounts VALUES (1, '{root}', '{owner}', '');
INSERT INTO totals VALUES (1, 1, 100, 4096, 1), (2, 1, 300, 4096, 1);
INSERT INTO sizes VALUES (1, {cluster}, 0, '', 300, 4096, 1);
INSERT INTO changes VALUES (2, 1, {cluster}, 0, '', 200, 0, 0);
"""


def test_the_service_continues_a_history_of_version_1(pool, janitor):
    job, directory = vanilla_job(pool)
    write(directory / "data", bytes(1000))
    janitor.state_dir.mkdir()
    values = {"root": pool.spool, "owner": OWNER.pw_name, "cluster": job.partition(".")[0]}
    with contextlib.closing(sqlite3.connect(janitor.state_dir / "history.db")) as db:
        db.executescript(VERSION_1.format(now=time.time(), **values))

    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")

    for by in ("job", "owner"):
        found = janitor.json("usage", "--since", "2h", "--by", by, "--owner", OWNER.pw_name)
        assert [row["grown_bytes"] for row in found["rows"]] == [900]
