"""Recording, thinning and reading the history."""

import contextlib
import random
import sqlite3
import time
from types import SimpleNamespace

import pytest

from janitor.core import JobSelector, Source
from janitor.core.units import DAY, HOUR
from janitor.inventory.history import outlook, recording, since, store
from janitor.inventory.survey import Scope
from janitor.service.historian import Historian
from janitor.spool.roots import Volume
from tests.support import past

GB = 10**9
ODD = "o'\udcffdd"


def usage_of(sizes, used=500 * GB, volume=None):
    volume = volume or Volume("/spool", 600 * GB - used, 600 * GB, used=used, device=1)
    survey = SimpleNamespace(queue=SimpleNamespace(source=Source.SCHEDD))
    inventory = past.inventory_of(volume, sizes)
    return SimpleNamespace(inventory=inventory, all_volumes=[volume], unseen=[], survey=survey)


def swept(state_dir, ago, sizes, used=500 * GB):
    usage = usage_of(sizes, used)
    recording.record(state_dir, usage.inventory, usage.all_volumes, time.time() - ago)


def grown(state_dir, sizes, age, by, scope=None):
    found = since.find(usage_of(sizes), state_dir, age, [by], scope or Scope(), None)
    return {key: size for (key,), size in found.rows.items()}


def causes(state_dir, sizes, used):
    (forecast,) = outlook.find(usage_of(sizes, used), state_dir).forecasts
    return forecast, [each.owner or each.kind for each in forecast.causes]


def test_the_owner_who_grows_is_blamed_and_not_the_largest(tmp_path):
    before = {("big", "1.0"): 400 * GB, (ODD, "2.0"): GB}
    swept(tmp_path, 100, before)
    now = before | {("big", "1.0"): 400 * GB + 9, (ODD, "2.0"): 11 * GB, (ODD, "3.0"): 10 * GB}

    forecast, names = causes(tmp_path, now, 520 * GB)

    assert names == [ODD]
    assert [each.cluster for each in forecast.clusters_of(ODD)] == [2, 3]
    assert forecast.full_at - forecast.time == pytest.approx(400, rel=0.2)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("history", "history"), ("job_queue.log", "queue-log"), (ODD, "other"), ("", "outside")],
)
def test_a_cause_that_is_no_job_blames_no_owner(tmp_path, name, kind):
    swept(tmp_path, 100, {("ann", "1.0"): GB})
    now = {("ann", "1.0"): GB + 10**6} | ({name: 20 * GB} if name else {})
    forecast, names = causes(tmp_path, now, 520 * GB)
    assert (names, forecast.causes[0].path) == ([kind], name and f"/spool/{name}")


def test_a_move_to_the_quarantine_is_no_cause(tmp_path):
    swept(tmp_path, 100, {("ann", "1.0"): 90 * GB})
    now = {("ann", "1.0"): 10 * GB, "janitor-quarantine": 80 * GB}
    assert causes(tmp_path, now, 520 * GB)[1] == ["outside"]


def test_a_new_reserve_is_no_cause(tmp_path):
    swept(tmp_path, 100, {("ann", "1.0"): GB})
    now = {("ann", "1.0"): GB, "janitor-reserve": 10 * GB}
    assert causes(tmp_path, now, 520 * GB)[1] == ["outside"]


def test_a_cluster_whose_jobs_replace_each_other_has_not_grown(tmp_path):
    swept(tmp_path, 200, {("ann", "1.0"): 50})
    swept(tmp_path, 100, {("ann", "1.1"): 51})
    now = {("ann", "1.2"): 52}
    assert grown(tmp_path, now, 200, "cluster") == {"1": 2}
    assert grown(tmp_path, now, 200, "job") == {"1.2": 52}
    assert grown(tmp_path, now, 200, "owner", Scope([JobSelector(1, 2)])) == {"ann": 52}


def test_a_reused_id_starts_from_nothing(tmp_path):
    swept(tmp_path, 300, {("ann", "1.0"): 900})
    swept(tmp_path, 200, {})
    assert grown(tmp_path, {("ann", "1.0"): 30}, 200, "job") == {"1.0": 30}
    assert grown(tmp_path, {("bob", "1.0"): 30}, 300, "job") == {"1.0": 30}


@pytest.mark.parametrize("most_changes", [1000, 3])
def test_growth_since_each_kept_sample_is_exact_after_thinning(tmp_path, monkeypatch, most_changes):
    monkeypatch.setattr(recording, "MOST_CHANGES", most_changes)
    choose, sizes, then = random.Random(1), {}, {}
    start = time.time() // 1 - 150 * DAY
    for moment in (start + day * DAY for day in range(150)):
        for _ in range(4):
            cluster = choose.randrange(3)
            sizes[f"u{cluster % 2}", f"{cluster}.{choose.randrange(9)}"] = choose.randrange(1, 99)
        del sizes[choose.choice(list(sizes))]
        usage, then[moment] = usage_of(sizes), dict(sizes)
        recording.record(tmp_path, usage.inventory, usage.all_volumes, moment)

    def total(sizes, by, key):
        keys = {"owner": lambda o, _: o, "cluster": lambda _, j: j[0], "job": lambda _, j: j}[by]
        return sum(size for whose, size in sizes.items() if keys(*whose) == key)

    with store.reading(tmp_path) as db:
        kept = [moment for (moment,) in db.execute("SELECT time FROM samples")]
    assert len(kept) < 50
    assert 90 * DAY < time.time() - kept[0] < 120 * DAY
    for moment in kept[::4]:
        for by in ("owner", "cluster", "job")[: 3 if most_changes > 3 else 2]:
            found = grown(tmp_path, sizes, time.time() - moment, by)
            assert found
            assert found == {k: total(sizes, by, k) - total(then[moment], by, k) for k in found}


def test_a_clock_that_was_set_back_loses_only_the_future(tmp_path):
    for ago, size in ((HOUR, 1), (-DAY, 5), (60, 7)):
        swept(tmp_path, ago, {("ann", "1.0"): size})
    now = {("ann", "1.0"): 10}
    assert [grown(tmp_path, now, age, "job")["1.0"] for age in (HOUR, 0)] == [9, 3]


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(statement)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"rubbish" * 999),
        lambda path: path.write_bytes(path.read_bytes()[:6000]),
        lambda path: execute(path, "DROP TABLE totals"),
    ],
)
def test_a_damaged_history_says_so_and_the_service_starts_a_new_one(tmp_path, damage):
    usage = usage_of({("ann", "1.0"): 1}, volume=Volume.of(str(tmp_path)))
    past.swept(tmp_path, tmp_path, 100)
    damage(tmp_path / "history.db")
    assert "is damaged" in outlook.find(usage, tmp_path).problem
    assert len(Historian().after_sweep(usage, tmp_path).forecasts) == 1


def test_the_larger_of_two_damaged_histories_is_kept(tmp_path):
    usage = usage_of({}, volume=Volume.of(str(tmp_path)))
    for size in (2000, 9000, 3000):
        (tmp_path / "history.db").write_bytes(b"x" * size)
        Historian().after_sweep(usage, tmp_path)
    assert (tmp_path / "history.db.damaged").stat().st_size == 9000


def test_a_newer_history_is_left_alone(tmp_path):
    usage, path = usage_of({}, volume=Volume.of(str(tmp_path))), tmp_path / "history.db"
    execute(path, "PRAGMA user_version = 2")
    before = path.read_bytes()
    assert Historian().after_sweep(usage, tmp_path).forecasts == []
    assert "from a newer janitor" in outlook.find(usage, tmp_path).problem
    assert path.read_bytes() == before


def test_the_service_notes_when_a_volume_began_to_fill(tmp_path, monkeypatch):
    usage, historian = usage_of({}), Historian()
    monkeypatch.setattr("janitor.service.historian.LOOK_SECONDS", DAY)
    for used in (500, 500, 500, 510):
        now = usage_of({}, used * GB).all_volumes[0]
        monkeypatch.setattr(Volume, "of", lambda _, now=now: now)
        if (tmp_path / "history.db").exists():
            historian.look()
        else:
            historian.after_sweep(usage, tmp_path)
    with store.reading(tmp_path) as db:
        found = db.execute("SELECT used FROM volumes ORDER BY time").fetchall()
    assert found[-2:] == [(500 * GB,), (510 * GB,)]
    assert len(found) <= 3
