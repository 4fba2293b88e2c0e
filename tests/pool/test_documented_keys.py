"""Every key that janitor prints or stores is in the manual."""

from janitor.quarantine import record
from tests.support import spools
from tests.support.manual import code, section
from tests.support.pool import OWNER


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_json_and_stored_keys(pool, janitor):
    job, _, _ = spools.vm_job(pool)
    for step in range(3):
        spools.write(pool.job_dir(job) / f"step{step}")
    commands = [
        "--commit",
        "usage",
        "usage --by job,kind",
        f"usage --owner {OWNER.pw_name}",
        "advise --free 1TB",
        f"explain {job}",
        "check",
        "demo",
        "quarantine list",
        "quarantine purge --all",
        f"quarantine restore {job}",
    ]
    found = keys_in([janitor.json(*command.split()) for command in commands])
    # The names in a row's `keys` are those given to --by.
    assert found - {"kind"} - set(code(section("reference", "JSON"))) == set()
    assert keys_in(janitor.audit()) <= set(code(section("formats", "Audit log")))
    stored = [
        name
        for kind in (record.Record, record.Item, record.Note)
        for name in kind.__struct_fields__
    ]
    assert {*stored, *record.State} <= set(code(section("formats", "Quarantine")))
