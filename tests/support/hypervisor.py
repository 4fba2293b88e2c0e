"""A stand-in for condor_vm-gahp and VMware, which behaves as the driver of HTCondor 9.0 does.

It resumes from the first vmx in directory order that TransferIntermediate names. Otherwise it
starts afresh beside the old generations, with a new delta disk. Its progress counter grows by one
with each checkpoint. Each start is appended to the journal that the job's ad names.
"""

import json
import os
import re
import secrets
import struct
import sys
import time
from itertools import pairwise
from pathlib import Path

BASE_DISK = "ttyLinux.vmdk"
VERBS = ("START", "STOP", "SUSPEND", "SOFT_SUSPEND", "RESUME", "CHECKPOINT", "STATUS", "GETPID")
VERSION = "$VMGahpVersion 0.0.1 Jan 1 2020 stand-in $"


def sparse_disk(name, parent):
    """A header that points to the descriptor in the second sector, and room for data."""
    header = b"KDMV".ljust(28, b"\0") + struct.pack("<QQ", 1, 20)
    descriptor = f'# Disk DescriptorFile\nparentFileNameHint="{parent}"\nRW 1 SPARSE "{name}"\n'
    return (header.ljust(512, b"\0") + descriptor.encode()).ljust(20_000, b"\0")


class Machine:
    """A VM in the working directory."""

    def __init__(self, ad):
        self.journal = Path(ad["StandInJournal"])
        found = sorted(path.name[:8] for path in Path().glob("*_condor.vmx"))
        self.progress = 0
        if not self.resume(ad.get("TransferIntermediate", "").split(",")):
            self.start_afresh()
        self.write_log()
        with self.journal.open("a") as stream:
            start = {"stem": self.stem, "progress": self.progress, "found": found}
            print(json.dumps(start), file=stream)

    def file(self, suffix):
        return Path(f"{self.stem}_condor{suffix}")

    def resume(self, spooled):
        configs = [n for n in os.listdir() if n in spooled and n.endswith("_condor.vmx")]
        if not configs:
            return False
        # A test cannot choose a directory's order, so it names the vmx that comes first.
        first = self.journal.with_suffix(".first")
        self.stem = (first.read_text() if first.exists() else configs[0])[:8]
        self.disk = Path(re.search(r'"(.*\.vmdk)"', self.file(".vmx").read_text())[1])
        if all(path.exists() for path in (self.disk, self.file(".vmem"), self.file(".vmss"))):
            self.progress = int(self.file(".vmss").read_text())
            return True
        for name in spooled:
            Path(name).unlink(missing_ok=True)
        return False

    def start_afresh(self):
        self.stem = f"vm{secrets.token_hex(3)}"
        deltas = (Path(BASE_DISK.replace(".", f"-{number:06}.")) for number in range(1, 1000))
        self.disk = next(delta for delta in deltas if not delta.exists())
        self.disk.write_bytes(sparse_disk(self.disk, BASE_DISK))
        self.file(".vmx").write_text(f'ide0:0.fileName = "{self.disk}"\n')
        snapshot = self.file("-Snapshot1.vmsn")
        snapshot.write_text("snapshot")
        self.file(".vmsd").write_text(
            f'snapshot0.filename = "{snapshot}"\nsnapshot0.disk0.fileName = "{BASE_DISK}"\n'
        )
        Path("nvram").write_text("settings")

    def write_log(self):
        logs = [Path(f"vmware{number}.log") for number in ("-2", "-1", "-0", "")]
        for older, newer in pairwise(logs):
            if newer.exists():
                newer.rename(older)
        logs[-1].write_text(f"vmx| Config file: {self.file('.vmx').absolute()}\n")

    def checkpoint(self):
        time.sleep(1.1)  # The starter tells a changed file by its time in whole seconds.
        self.progress += 1
        self.file(".vmss").write_text(str(self.progress))
        self.file(".vmem").write_bytes(b"m" * 100_000)
        with self.disk.open("ab") as stream:
            stream.write(bytes(512))
        # The new times make HTCondor send the old generations again, but not their disks.
        for path in Path().iterdir():
            starters_own = path.name.startswith(".")
            if path.suffix not in (".vmdk", ".iso", ".log", ".lck") and not starters_own:
                os.utime(path)


def read_ad():
    ad = {}
    for line in sys.stdin:
        if line.strip() == "CLASSAD_END":
            break
        name, _, value = line.partition("=")
        ad[name.strip(" \\")] = value.strip(' "\\\r\n')
    return ad


def serve():
    print(VERSION)
    ad, results, machine = {}, [], None
    plain = ["ASYNC_MODE_ON", "ASYNC_MODE_OFF", "CLASSAD", "CLASSAD_END", "QUIT"]
    lists = {
        "VERSION": VERSION,
        "SUPPORT_VMS": "vmware",
        "COMMANDS": " ".join(
            [
                *plain,
                "VERSION",
                "COMMANDS",
                "SUPPORT_VMS",
                "RESULTS",
                *(f"CONDOR_VM_{v}" for v in VERBS),
            ]
        ),
    }
    for line in sys.stdin:
        command, *arguments = line.split()
        if command == "RESULTS":
            print(f"S {len(results)}", *results, sep="\n")
            results = []
            continue
        print(f"S {lists.get(command, '')}".strip())
        if command == "QUIT":
            return
        if command == "CLASSAD":
            ad = read_ad()
            print("S")
        elif command.startswith("CONDOR_VM_"):
            verb = command.removeprefix("CONDOR_VM_")
            if verb == "START":
                machine = Machine(ad)
            elif verb == "CHECKPOINT":
                machine.checkpoint()
            elif verb == "STOP":
                # This program stays until the starter has asked for the status. If it ended now,
                # the starter would skip its second upload, which sets SpooledOutputFiles.
                machine = None
            status = f"STATUS={'Running' if machine else 'Stopped'}"
            value = {"START": "1", "STATUS": status, "GETPID": "0"}.get(verb, "NULL")
            results.append(f"{arguments[0]} 0 {value}")
            print("R")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    mode = sys.argv[sys.argv.index("-M") + 1]
    if mode == "0":
        print(
            'VM_GAHP_VERSION = "0.0.1"\nVM_Type = "vmware"\nVM_Memory = 4096\nVM_Networking = FALSE'
        )
    elif mode == "3":
        serve()
