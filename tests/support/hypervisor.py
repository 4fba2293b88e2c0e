"""A stand-in for condor_vm-gahp and VMware, which behaves as HTCondor's VMware driver did.

It resumes from the first vmx in directory order, starts afresh if that generation's disk was
overwritten or a file is missing, and touches the sandbox at each checkpoint. Its progress counter
grows by one with each checkpoint. Each start is appended to the journal that the job's ad names.
"""

import json
import os
import re
import secrets
import sys
from pathlib import Path

DISK = Path("disk-000001.vmdk")
VERBS = ("START", "STOP", "SUSPEND", "SOFT_SUSPEND", "RESUME", "CHECKPOINT", "STATUS", "GETPID")
VERSION = "$VMGahpVersion 0.0.1 Jan 1 2020 stand-in $"


class Machine:
    def __init__(self, ad):
        self.journal = Path(ad["StandInJournal"])
        self.stem, self.progress = self.resume() or self.start_afresh()
        DISK.write_text(f'# Disk DescriptorFile\n# {self.stem}\nRW 1 FLAT "base-flat.vmdk" 0\n')
        Path("vmware.log").write_text(f"vmx| Config file: {Path.cwd()}/{self.stem}_condor.vmx\n")
        found = sorted(path.name[:8] for path in Path().glob("*_condor.vmx"))
        with self.journal.open("a") as stream:
            print(
                json.dumps({"stem": self.stem, "progress": self.progress, "found": found}),
                file=stream,
            )

    def resume(self):
        configs = [name for name in os.listdir() if re.fullmatch(r"vm.{6}_condor\.vmx", name)]
        # As when a host cannot restore the image.
        if not configs or self.journal.with_suffix(".refuse").exists():
            return None
        stem = configs[0][:8]
        try:
            iso = re.search(r"iso.{6}\.iso", Path(configs[0]).read_text())[0]
            Path(iso).stat()
            Path(f"{stem.lower()}_condor.vmem").stat()
            progress = int(Path(f"{stem.lower()}_condor.vmss").read_text())
            return (stem, progress) if stem in DISK.read_text() else None
        except FileNotFoundError:
            return None

    def start_afresh(self):
        stem, iso = f"vm{secrets.token_urlsafe(6)[:6]}", f"iso{secrets.token_urlsafe(6)[:6]}.iso"
        Path(iso).write_text("input")
        settings = f'ide0:0.fileName = "{DISK}"\nide1:0.fileName = "{iso}"\n'
        Path(f"{stem}_condor.vmx").write_text(settings)
        Path(f"{stem}_condor.vmsd").write_text("")
        return stem, 0

    def checkpoint(self):
        self.progress += 1
        Path(f"{self.stem.lower()}_condor.vmss").write_text(str(self.progress))
        Path(f"{self.stem.lower()}_condor.vmem").write_bytes(b"m" * 100_000)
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
    ad, results, machine, verb = {}, [], None, None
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
            if verb == "STOP" and not results:
                return  # The starter takes this program's end for the VM's.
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
            value = {"START": "1", "STATUS": "STATUS=Running", "GETPID": "0"}.get(verb, "NULL")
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
