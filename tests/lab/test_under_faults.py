"""The short soak. By its name it is the last to use the shared lab."""

from tests.lab.soak import soak


def test_30_jobs_end_well_under_random_faults_and_leave_no_machine(lab):
    assert len(soak(lab, jobs=30, faults=2, seed=7)) == 2
