"""The only code that moves or deletes a user's file.

`store` only reads. Everything that writes needs a `session.Session`, which holds the lock. To audit
a move, read `commit`, `move`, `part` and `stage` in that order. `purge` deletes quarantined files,
and `recovery` cleans up after a crash. `unlogged` finds the lines that the audit log lacks.

The package uses these words:

- An "entry" is a directory in the quarantine with files that one sweep took from one job. A
  `QuarantineEntry` describes an entry. The class `Entry` is unrelated: it is one name in a listing.
- A "record" is the JSON file in an entry that says what the files are and where they came from.
- An entry's "home" is the directory that its files came from.
- A "part" is those files of one move that leave the same directory and are either all quarantined
  or all deleted.
- A "stage" is the place that a part's files are renamed to. The stage is normally an entry. A
  "bare" stage has no entry and no record, and is used to delete files on a full volume.
- A "note" is a small file in the quarantine with what later sweeps must know about one job.
- A "transfer" is the files in a job's .tmp directory, where uploads arrive first. A transfer is
  "dead" if the upload broke off.
"""
