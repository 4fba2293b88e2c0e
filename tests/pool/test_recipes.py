"""The recipes of docs/rolling-checkpoints.md, taken from the page and tried on a real schedd."""

import re
import subprocess

import pytest

from tests.support import spools
from tests.support.janitor import REPOSITORY

PAGE = (REPOSITORY / "docs/rolling-checkpoints.md").read_text()
WITH_A_SLASH = "Trainer with a slash after the directory"
LIST = "janitor-files.txt"
STEPS = (500, 1000, 1500, 2000, 2500)


def section(heading):
    return re.split(r"^#+ ", PAGE.split(f"# {heading}\n")[1], flags=re.MULTILINE)[0]


def block(heading, language="ini"):
    (found,) = re.findall(rf"```{language}\n(.*?)```", section(heading), re.DOTALL)
    return found


def recipe(tool, pattern=None):
    """The submit lines for a row of the table of patterns, or for another pattern in that row."""
    (row,) = re.findall(rf"^\| {tool} \|.*", section("Patterns"), re.MULTILINE)
    code = re.findall(r"`(.*?)`", row)
    assert pattern in (None, *code)
    lines = [line for line in code if line.startswith("+")]
    return "\n".join([f'+JanitorSeries = "{pattern or code[0]}"', *lines])


def hourly(steps):
    """Each step with its time of arrival."""
    return [(step, spools.ago(len(steps) + 1 - index)) for index, step in enumerate(steps)]


class Spool:
    """A held job's directory."""

    def __init__(self, pool, janitor, lines):
        self.janitor = janitor
        self.job, self.path = spools.vanilla_job(pool, lines)

    def write(self, *paths, **options):
        for path in paths:
            spools.write(self.path / path, **options)

    def series(self, *templates, steps=STEPS):
        for step, when in hourly(steps):
            self.write(*(template.format(step) for template in templates), when=when)

    def sweep(self):
        """The names that went. Every file under the other names must be untouched."""
        names, files = spools.names(self.path), spools.snapshot(self.path)
        self.report = self.janitor.job(self.job, "--commit")
        gone = names - spools.names(self.path)
        assert gone == set(self.report["remove"])
        assert spools.snapshot(self.path) == {
            path: facts for path, facts in files.items() if path.split("/")[0] not in gone
        }
        return gone


@pytest.fixture
def submit(pool, janitor):
    return lambda lines: Spool(pool, janitor, lines)


def numbered(template, *steps):
    return {template.format(step) for step in steps}


def test_the_manuals_first_series_example_takes_only_old_checkpoints(submit):
    spool = submit(block("Declaring a series"))
    spool.series("step-{}.ckpt", steps=range(7, 13))
    spool.write("best.txt", content="step-8.ckpt\n")
    spool.write("step-1.ckpt.tmp", "Step-2.ckpt", "step-.ckpt")
    assert spool.sweep() == {"step-7.ckpt", "step-9.ckpt"}


@pytest.mark.parametrize(
    ("lines", "going"),
    [
        ("", [1000]),
        ("+JanitorKeep = 1", [1000, 1500, 2000]),
        ('+JanitorKeep = 1\n+JanitorPointers = "mine.txt"', [1000, 2000]),
        ('+JanitorSeries = "state_step{n}.cpt"', [500, 1000, 1500]),
    ],
    ids=["as-written", "keep-replaces", "pointers-add", "own-series-replaces-all"],
)
def test_a_jobs_own_attributes_adjust_or_replace_the_site_rule(submit, janitor, lines, going):
    janitor.configure(series=block("A site's rule", "toml"))
    spool = submit(f'+AcctGroup = "md"\n{lines}')
    spool.series("state_step{}.cpt")
    spool.write("keep.txt", content="state_step500.cpt")
    spool.write("mine.txt", content="state_step1500.cpt")
    assert spool.sweep() == numbered("state_step{}.cpt", *going)


def test_the_site_rule_spares_other_groups_and_those_who_opt_out(submit, janitor):
    janitor.configure(series=block("A site's rule", "toml"))
    (skip,) = re.findall(r"`(\+JanitorSkip.*?)`", section("Get a file back"))
    member = '+AcctGroup = "md"'
    jobs = [submit(lines) for lines in (member, '+AcctGroup = "astro"', f"{member}\n{skip}")]
    for spool in jobs:
        spool.series("state_step{}.cpt")
    janitor.run("--commit")
    assert [len(spools.names(spool.path)) for spool in jobs] == [3, 5, 5]


def test_only_the_first_site_rule_that_finds_files_applies(submit, janitor):
    patterns = ("absent-{n}", "first-{n}", "second-{n}")
    janitor.configure(series="".join(f'[[series]]\npattern = "{p}"\n' for p in patterns))
    spool = submit("")
    spool.series("first-{}", "second-{}", steps=(1, 2, 3))
    assert spool.sweep() == {"first-1"}


def test_transfer_lists_protect_a_checkpoint_but_arguments_and_nested_links_do_not(submit):
    spool = submit(
        '+JanitorSeries = "step-{n}"\nshould_transfer_files = YES\n+TransferInput = "in/step-1"\n'
        "transfer_output_files = step-2\ntransfer_checkpoint_files = step-3\narguments = step-4"
    )
    spool.series("step-{}/state", steps=range(1, 9))
    (spool.path / "step-8/parent").symlink_to("../step-5/state")
    assert spool.sweep() == {"step-4", "step-5"}


@pytest.mark.parametrize(("pointer", "going"), [("*/parent", []), ("*/parnet", [1, 2, 3])])
def test_a_chain_of_pointer_files_keeps_every_checkpoint_unless_the_pointer_is_misspelt(
    submit, pointer, going
):
    spool = submit(f'+JanitorSeries = "step-{{n}}"\n+JanitorPointers = "{pointer}"')
    for step, when in hourly(range(1, 6)):
        spool.write(f"step-{step}/parent", content=f"step-{step - 1}", when=when)
    assert spool.sweep() == numbered("step-{}", *going)
    assert spool.report["skipped"] is None


@pytest.mark.parametrize(
    ("pointers", "going"),
    [
        ({"latest": 2500}, [500, 1000, 1500]),
        ({"latest": 1500}, [500, 1000]),
        ({"latest": 2500, "latest_universal": 500}, [1000, 1500]),
    ],
    ids=["latest-is-highest", "latest-is-older", "universal"],
)
def test_the_deepspeed_recipe_keeps_the_newest_checkpoints_and_those_named_as_latest(
    submit, pointers, going
):
    spool = submit(recipe("DeepSpeed"))
    spool.series(
        "global_step{}/mp_rank_00_model_states.pt",
        "global_step{}/zero_pp_rank_0_mp_rank_00_optim_states.pt",
    )
    for name, step in pointers.items():
        spool.write(name, content=f"global_step{step}")
    spool.write("zero_to_fp32.py", "best/mp_rank_00_model_states.pt")
    spool.write("global_step1000_universal/mp_rank_00_model_states.pt")
    assert spool.sweep() == numbered("global_step{}", *going)


def test_the_gromacs_recipe_takes_only_old_checkpoints(submit):
    spool = submit(recipe("GROMACS"))
    spool.series("state_step{}.cpt", steps=(796760, 984110, 1104820, 1227720))
    spool.series("traj_comp.part000{}.xtc", "#md.log.{}#", "nvt_step{}.cpt", steps=(2, 3, 4))
    spool.write("topol.tpr", "md.log", "ener.edr", "traj_comp.xtc", "state.cpt", "state_prev.cpt")
    assert spool.sweep() == numbered("state_step{}.cpt", 796760, 984110)


@pytest.mark.parametrize("pieces", [[""], ["base.", "0.", "1.", "2."]], ids=["whole", "pieces"])
def test_the_lammps_recipe_takes_only_old_restart_files(submit, pieces):
    spool = submit(recipe("LAMMPS"))
    templates = [f"ckpt.{{}}.{piece}restart" for piece in pieces]
    spool.series(*templates, "dump.{}.lammpstrj", "ckpt.{}.data", "equil.{}.restart")
    spool.write("log.lammps", "ckpt.final.restart")
    assert spool.sweep() == {t.format(step) for t in templates for step in (500, 1000, 1500)}


@pytest.mark.parametrize(
    ("pattern", "going"),
    [
        ("poly.*.{n}", numbered("poly.{}.500", "base", 0, 1, 2)),
        ("poly.{n}.*", numbered("poly.0.{}", 500, 1000, 1500)),
    ],
    ids=["by-step", "by-processor-as-the-page-warns"],
)
def test_lammps_files_with_the_step_last_are_grouped_by_the_number_that_the_pattern_marks(
    submit, pattern, going
):
    spool = submit(recipe("LAMMPS", pattern))
    spool.series(*(f"poly.{piece}.{{}}" for piece in ("base", 0, 1, 2)), steps=STEPS[:3])
    assert spool.sweep() == going


def test_the_amrex_recipe_takes_only_old_checkpoint_directories(submit):
    spool = submit(recipe("AMReX"))
    spool.series(
        "chk{:05}/Header",
        "chk{:05}/Level_0/SD_0_New_MF_D_00000",
        "plt{:05}/Header",
        steps=(0, 50000, 99900, 100000),
    )
    spool.write("chk100100.temp/Header", "chk50000.old.1234567/Header", "chk00000.bad00/Header")
    assert spool.sweep() == {"chk00000", "chk50000"}


def test_the_trainer_start_script_moves_back_only_the_files_of_its_output_directory(tmp_path):
    def start(program):
        script = block(WITH_A_SLASH, "sh").replace("python train.py", f"({program}; exit 85)")
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (85, b"")
        return spools.names(tmp_path / "out")

    names = start("cd out; mkdir checkpoint-500; touch metrics.csv .hidden 'two words' ./-n")
    assert len(names) == 6
    assert start("true") == names

    # A restart puts them at the top level, beside an input and a checkpoint that the job deleted.
    for name in names:
        (tmp_path / "out" / name).rename(tmp_path / name)
    (tmp_path / "out").rmdir()
    for name in ("input", "checkpoint-100"):
        (tmp_path / name).mkdir()
    assert start("true") == names
    assert spools.names(tmp_path) == {"out", "input", "checkpoint-100", LIST}


def test_a_list_declares_a_series_for_each_pattern(submit):
    (patterns,) = re.findall(r"A list such as `(.*?)`", PAGE)
    spool = submit(f"+JanitorSeries = {patterns}")
    spool.series("a-{}", steps=(1, 2, 3))
    assert spool.sweep() == {"a-1"}
    assert spool.report["remarks"] == [
        "the pattern b-{n} matches no file in the job's top directory"
    ]
    spool.series("b-{}", steps=(7, 8, 9))
    assert spool.sweep() == {"b-7"}
    assert spool.report["remarks"] == []


def test_the_script_for_a_job_that_keeps_all_deletes_all_but_the_two_highest(tmp_path):
    no = "No, it keeps them all"
    for name in (
        "step-9.ckpt",
        "step-10.ckpt",
        "step-8.ckpt/a",
        "step-100.ckpt",
        "step-z.ckpt",
    ):
        spools.write(tmp_path / name)
    script = block(no, "sh").replace("python train.py", "(exit 85)")
    assert subprocess.run(["sh", "-c", script], cwd=tmp_path, check=False).returncode == 85
    assert spools.names(tmp_path) == {
        "step-10.ckpt",
        "step-100.ckpt",
        "step-z.ckpt",
        "janitor-files.txt",
    }
    assert block(no) == block("Yes, it deletes them")
