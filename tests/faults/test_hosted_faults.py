"""The short fault suite's faults of a Redis that is not Vicino's own."""

import pytest

from tests.faults.rig import running_rig
from tests.faults.scenarios import HOSTED_SCENARIOS

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory.mktemp("hosted"), seed=1, hosted=True) as running:
        yield running


@pytest.mark.parametrize("fault", HOSTED_SCENARIOS)
def test_vicino_recovers_by_itself_with_nothing_lost_or_back(rig, fault):
    fault(rig)
    rig.verify()


def test_the_log_and_a_new_model_agree_with_the_ledger(rig):
    rig.verify_files()
    assert rig.traffic.reads > 0
