"""janitor as installed from a wheel, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.condor_release import run
from tests.support.janitor import COMMAND, REPOSITORY
from tests.support.spools import vm_job


def test_a_wheel_has_all_that_the_demo_and_a_dry_run_need(pool, janitor, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    )
    # The libraries are borrowed. A path named here does not bring the editable install along.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import janitor; print(janitor.__file__)", cwd="/").startswith(
        str(site)
    )
    vm_job(pool)
    # Root may be standing in a user's directory.
    (tmp_path / "msgspec.py").write_text("raise SystemExit(9)")
    installed = tmp_path / "venv/bin/janitor"

    demo = json.loads(run(installed, "demo", "--json", env={}, cwd=tmp_path))
    plan = json.loads(run(installed, "--dry-run", "--json", env=janitor.env, cwd=tmp_path))

    assert (demo["totals"]["bytes"], demo["restore"]["files"], demo["identical"]) == (
        10_058_288_412,
        108,
        True,
    )
    assert plan["totals"]["files"] == 4


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("--help", "htcondor2 classad2 rich msgspec"), ("demo", "htcondor2 classad2")],
)
def test_help_and_demo_do_not_import_libraries_that_they_do_not_need(command, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, command],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & set(unwanted.split())


def test_bash_completes_commands_and_flags():
    script = f'eval "$({COMMAND} completion bash)";'
    script += "COMP_WORDS=(janitor quarantine purge --a); COMP_CWORD=3;"
    script += f'_janitor_completion {COMMAND}; echo "${{COMPREPLY[@]}}"'
    assert run(shutil.which("bash"), "-c", script).split() == ["--all"]
