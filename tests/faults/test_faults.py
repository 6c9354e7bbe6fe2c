"""The short fault suite. benchmarks/faults.py runs the long one."""

import pytest

from tests.faults.rig import running_rig
from tests.faults.scenarios import SCENARIOS

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory.mktemp("faults"), seed=0) as running:
        yield running


@pytest.mark.parametrize("fault", SCENARIOS)
def test_vicino_recovers_by_itself_with_nothing_lost_or_back(rig, fault):
    fault(rig)
    rig.verify()


def test_the_log_and_a_new_model_agree_with_the_ledger(rig):
    rig.traffic.erase_someone()
    rig.verify_files()
    assert rig.traffic.reads > 0
