"""The jobs that HTCondor's own programs submit are never refused, even with no room at all."""

import pytest

from tests.support.janitor import Janitor
from tests.support.limits import MB, input_of, limited_pool, publish, refusal, submit_dag
from tests.support.pool import EXECUTE_NODE, wait_for

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.xdist_group("programs")]

PROGRAMS = """\
DAEMON_LIST = $(DAEMON_LIST), JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_ROUTE_NAMES = Plain Sandboxed
JOB_ROUTER_ROUTE_Plain @=end
  UNIVERSE vanilla
  REQUIREMENTS Route =?= "plain"
  DELETE Route
@end
JOB_ROUTER_ROUTE_Sandboxed @=end
  UNIVERSE vanilla
  JobShouldBeSandboxed = true
  REQUIREMENTS Route =?= "sandboxed"
  DELETE Route
@end
C_GAHP_LOG = @HOME@/work/GahpLog
C_GAHP_WORKER_THREAD_LOG = @HOME@/work/GahpWorkerLog
C_GAHP_LOCK = @HOME@/work/GahpLock
C_GAHP_WORKER_THREAD_LOCK = @HOME@/work/GahpWorkerLock
GRIDMANAGER_CONTACT_SCHEDD_DELAY = 1
C_GAHP_CONTACT_SCHEDD_DELAY = 1
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with limited_pool(EXECUTE_NODE + PROGRAMS) as pool:
        janitor = Janitor(pool, tmp_path_factory.mktemp("janitor"))
        janitor.configure('[limits]\nowner = "0B"\nkeep_free = "100%"', interval="1h")
        publish(pool, janitor)
        yield pool
        assert refusal(pool, 1000)


def wait_for_a_job(pool, constraint):
    def found():
        return pool.tool("q", "-allusers", "-constraint", constraint, "-af:j", "Owner").split()

    return wait_for(found, f"a job with {constraint}")[0]


@pytest.mark.parametrize("route", ["plain", "sandboxed"])
def test_the_job_routers_copy_is_accepted(pool, route):
    extra = f'+Route = "{route}"\n+Mark = "{route}"\nshould_transfer_files = YES'
    assert refusal(pool, MB, extra, flags=()) == ""
    copy = wait_for_a_job(pool, f'Mark == "{route}" && RoutedFromJobId =!= undefined')
    if route == "sandboxed":
        wait_for((pool.job_dir(copy) / input_of(pool, MB)).exists, "its input in the spool")


def test_a_job_from_condor_c_is_accepted(pool):
    files = (pool.spool / ".schedd_address", pool.home / "log/.collector_address")
    schedd, collector = (file.read_text().splitlines()[0] for file in files)
    extra = f"universe = grid\ngrid_resource = condor {schedd} {collector}\nrequirements = true\n"
    assert refusal(pool, MB, f"{extra}+remote_Requirements = false", flags=()) == ""
    copy = wait_for_a_job(pool, "SubmitterGlobalJobId =!= undefined && StageInFinish > 0")
    assert (pool.job_dir(copy) / input_of(pool, MB)).stat().st_size == MB


def test_the_nodes_of_a_running_dag_are_accepted(pool):
    node = "executable = /bin/true\nshould_transfer_files = YES\nrequest_disk = 4096\n"
    node += f"request_memory = 32\ntransfer_input_files = {input_of(pool, MB)}\nqueue\n"
    submit_dag(pool, "two", node, "JOB A two.sub\nJOB B two.sub\nPARENT A CHILD B\n")
    out = pool.work / "two.dag.dagman.out"
    wait_for(lambda: out.exists() and "EXITING" in out.read_text(), "the DAG to end")
    assert "EXITING WITH STATUS 0" in out.read_text()
