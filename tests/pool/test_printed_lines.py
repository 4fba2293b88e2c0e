"""The lines that janitor prints do what they say, whatever text a user has put into them."""

import os
import re
import subprocess

import pytest

from tests.support import spools
from tests.support.limits import submit_dag
from tests.support.pool import Pool, wait_for

pytestmark = pytest.mark.by_version

# As a ClassAd string, and as the name of a file.
NAMES = {
    "list; touch x": "list; touch x",
    "-a  'b' \\\"c\\\" $(touch x)": "-a  'b' \"c\" $(touch x)",
    "a`touch x`$$(b)": "a`touch x`$$(b)",
    "caf\udce9\t'; touch x": "caf\udce9\t'; touch x",
}


@pytest.mark.parametrize("written", NAMES)
def test_the_find_line_writes_the_list_and_does_nothing_else(pool, janitor, tmp_path, written):
    job, directory = spools.vanilla_job(pool, "checkpoint_exit_code = 85")
    spools.write(directory / "step-1")
    pool.edit(job, JanitorFileList=f'"{written}"')
    janitor.configure("publish.enabled = true")

    texts = [janitor.run("--commit").stdout, janitor.run("explain", job).stdout]
    texts.append(pool.tool("q", job, "-af", "JanitorStatus"))

    for number, text in enumerate(texts):
        (line,) = set(re.findall(r"`(find [^`]*)`", text))
        (scratch := tmp_path / str(number)).mkdir()
        subprocess.run(["bash", "-c", line], cwd=scratch, check=True)
        assert os.listdir(scratch) == [NAMES[written]]


def test_check_warns_just_where_a_node_of_a_dag_loses_a_command_without_its_plus(janitor):
    with Pool(janitor.run("fragment", "submit").stdout) as pool:
        janitor.env |= pool.env
        node = "executable = /bin/true\nlog = node.log\nJanitorSkip = true\nqueue\n"
        spools.write(pool.work / "plus.sub", node.replace("Janitor", "+Janitor"))
        submit_dag(pool, "bare", node, "JOB plus plus.sub\nJOB bare bare.sub\n")

        def nodes():
            query = "-allusers", "-constraint", "DAGManJobId > 0", "-af", "DAGNodeName"
            lines = pool.tool("q", *query, "JanitorSkip").splitlines()
            return len(lines) == 2 and dict(line.split() for line in lines)

        skips = wait_for(nodes, "both nodes")
        checks = janitor.json("check", code=None)["checks"]
        pool.clear()

    warnings = [each["status"] for each in checks if each["name"] == "submit"]
    assert skips["plus"] == "true"
    assert (skips["bare"], warnings) in [("true", []), ("undefined", ["warning"])]
