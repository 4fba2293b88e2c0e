"""The guard finds the disks that a VMware job needs, without the rule's help."""

from janitor.core import Origin
from tests.support.hypervisor import sparse_disk
from tests.unit.test_guard import taken, vm


def test_the_guard_finds_the_parent_of_a_large_sparse_disk():
    job = vm()
    job.add("d-000003.vmdk", content=sparse_disk("d-000003.vmdk", "d-000002.vmdk"))
    assert not taken(job, "vmware", Origin.DIRECTORY, ["d-000002.vmdk"])


def test_the_guard_keeps_an_extent_of_a_disk_whose_descriptor_is_not_in_the_spool():
    job = vm()
    job.add("mine-000001-s002.vmdk")
    assert taken(job, "vmware", Origin.DIRECTORY, ["mine-000001-s002.vmdk"])
    job.add("vmNEW000_condor.vmsd", content='a = "mine-000001.vmdk"')
    assert not taken(job, "vmware", Origin.DIRECTORY, ["mine-000001-s002.vmdk"])
