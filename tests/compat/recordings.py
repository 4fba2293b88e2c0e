"""What a release did to a spool, recorded once and then played back without that release.

A test makes its jobs and their files anew, on a real schedd. The playback renames and deletes those
files as the release did, and writes the files and job attributes that the release wrote.

Those are kept byte for byte, apart from what cannot be the same on another day and machine:

- Every time moves by the age of the recording, and so does each job's QDate.
- Paths, the jobs' owner, and the inodes and ctimes in notes are stored as <names>. The
  playback puts in the values of the test's own files.
"""

import json
import os
import re
import stat
import time
from datetime import UTC, datetime, timedelta

import yaml

from tests.compat import recorder
from tests.support.pool import DAEMON, ME, OWNER

ACCOUNTS = {"janitor": ME, "condor": DAEMON, "owner": OWNER}
YEAR = 365 * 24 * 3600
# In seconds or nanoseconds since 1970. Prometheus writes them as 1.7e+09.
NUMBER = re.compile(r"(?<![\w.-])(?:(\d{10})(\d{9})?|(\d\.\d+e\+09))(?![\w-])")
DATES = {
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{8}T\d{6}Z": "%Y%m%dT%H%M%SZ",
}


class Release:
    """It shares today's configuration and state_dir, as before an upgrade."""

    def __init__(self, version, pool, janitor):
        self.version, self._pool, self._janitor = version, pool, janitor
        self.records_metrics = False  # The metrics file is long, so only its own test keeps it.

    def did(self, name, action):
        """Leaves things as `action(old_janitor)` did, and returns what it returned."""
        if recorder.COMMIT:
            return self._record(f"{name}.yml", action)
        return self._play((recorder.FIXTURES / self.version / f"{name}.yml").read_text())

    def _record(self, name, action):
        settings = self._janitor.config_file.read_text()
        old = recorder.ReleasedJanitor(self._pool, self._janitor.home)
        old.env |= self._janitor.env | {"PYTHONPATH": old.env["PYTHONPATH"]}
        old.config_file.write_text(settings)
        files, ads = self._files(), self._ads()
        result = action(old)
        old.config_file.write_text(settings)
        recording = {"recorded": int(time.time()), "result": result}
        recording["ads"] = {
            job: dict(sorted(ad.items() - ads[job].items())) | {"QDate": ad["QDate"]}
            for job, ad in self._ads().items()
        }
        recording |= self._changes(files, self._files())
        text = yaml.dump(recording, Dumper=_Dumper, sort_keys=False, width=10_000)
        for word, value in self._local_values().items():
            text = text.replace(value, word)
        recorder.save(name, text)
        return result

    def _play(self, text):
        text = _moved_to_now(text)
        # The files move first, because a rename changes the ctime that a note may name.
        recording = yaml.safe_load(text)
        for name, (account, mode) in recording["directories"].items():
            self._path(name).mkdir(exist_ok=True)
            _set_access(self._path(name), account, mode)
        for new, old in recording["moved"].items():
            self._path(old).rename(self._path(new))
            # This also gives a new ctime to a file that went away and came back.
            self._path(new).chmod(self._path(new).stat().st_mode)
        for word, value in self._local_values().items():
            text = text.replace(word, value)
        recording = yaml.safe_load(text)
        for name, written in recording["written"].items():
            _write(self._path(name), **written)
        for path in map(self._path, recording["deleted"]):
            (path.rmdir if path.is_dir() else path.unlink)()
        for job, attributes in recording["ads"].items():
            self._pool.edit(job, **{key: json.dumps(value) for key, value in attributes.items()})
        return recording["result"]

    def _path(self, name):
        top, _, rest = name.partition("/")
        return {"spool": self._pool.spool, "home": self._janitor.home}[top] / rest

    def _files(self):
        """The jobs' files and janitor's, but not the schedd's, with each directory first."""
        spool, home = self._pool.spool, self._janitor.home
        tops = [*spool.glob("[0-9]*"), *spool.glob("janitor*"), *home.glob("*/")]
        paths = sorted({path for top in tops for path in (top, *top.rglob("*"))})
        paths = [path for path in paths if self.records_metrics or ".prom" not in path.name]

        def name(path):
            top, base = ("spool", spool) if path.is_relative_to(spool) else ("home", home)
            return f"{top}/{path.relative_to(base)}"

        return {name(path): path.lstat() for path in paths}

    def _ads(self):
        ads = json.loads(self._pool.tool("q", "-allusers", "-json") or "[]")
        return {
            f"{ad['ClusterId']}.{ad['ProcId']}": {
                key: value for key, value in ad.items() if key.startswith(("Janitor", "QDate"))
            }
            for ad in ads
        }

    def _changes(self, before, after):
        origins = {_identity(status): name for name, status in before.items()}
        directories, moved, written = {}, {}, {}
        for name, status in after.items():
            if stat.S_ISDIR(status.st_mode):
                directories |= {} if name in before else {name: _access(status)}
            elif not (origin := origins.get(_identity(status))):
                written[name] = _content(self._path(name), status)
            elif (origin, before[origin].st_ctime_ns) != (name, status.st_ctime_ns):
                moved[name] = origin
        deleted = sorted(before.keys() - after.keys() - set(moved.values()), reverse=True)
        return {"directories": directories, "moved": moved, "written": written, "deleted": deleted}

    def _local_values(self):
        found = {
            "<pool>": str(self._pool.home),
            "<home>": str(self._janitor.home),
            '"uid":<owner>,': f'"uid":{OWNER.pw_uid},',
            '"<owner>"': f'"{OWNER.pw_name}"',
            "owner: <owner>\n": f"owner: {OWNER.pw_name}\n",
        }
        for name, status in self._files().items():
            if stat.S_ISREG(status.st_mode):
                identity = "[{},{},{}]".format(*_identity(status))
                found[f"<ctime and identity of {name}>"] = f"{status.st_ctime_ns},{identity}"
                found[f"<identity of {name}>"] = identity
        return found


def _identity(status):
    return status.st_ino, status.st_size, status.st_mtime_ns


def _access(status):
    (account,) = [name for name, entry in ACCOUNTS.items() if entry.pw_uid == status.st_uid]
    return [account, f"{stat.S_IMODE(status.st_mode):o}"]


def _set_access(path, account, mode):
    os.chown(path, ACCOUNTS[account].pw_uid, ACCOUNTS[account].pw_gid)
    path.chmod(int(mode, 8))


def _content(path, status):
    """A reserve is mostly zeros, and the limits file mostly empty lines. Those are left out."""
    text = path.read_text()
    filler = text[-1] if text.endswith(("\0", "\n\n")) else ""
    padding = {"size": status.st_size, "filler": filler} if filler else {}
    return {"access": _access(status), "text": text.rstrip(filler)} | padding


def _write(path, access, text, size=0, filler="\0"):
    path.write_text(text.ljust(size, filler))
    _set_access(path, *access)


def _moved_to_now(text):
    recorded = int(re.match(r"recorded: (\d+)", text)[1])
    # In whole minutes, because the times in a job's status have no seconds.
    age = (int(time.time()) - recorded) // 60 * 60

    def number(match):
        seconds = int(match[1]) if match[1] else float(match[3])
        return f"{seconds + age}{match[2] or ''}" if abs(seconds - recorded) < YEAR else match[0]

    text = NUMBER.sub(number, text)
    for pattern, layout in DATES.items():

        def date(match, layout=layout):
            then = datetime.strptime(match[0], layout).replace(tzinfo=UTC)
            return (then + timedelta(seconds=age)).strftime(layout)

        text = re.sub(pattern, date, text)
    return text


class _Dumper(yaml.SafeDumper):
    """Shows a file's lines as they are, and a short list in one line."""

    def represent_data(self, data):
        if isinstance(data, str) and "\n" in data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        node = super().represent_data(data)
        if isinstance(data, list) and len(str(data)) < 60:
            node.flow_style = True
        return node
