import numpy as np
import pytest

from tests.support.data import event
from vicino_batch.evaluation import splits
from vicino_core.arrow_rows import table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.snapshot import Snapshot


@pytest.fixture(params=range(3))
def events(request):
    rows = np.random.default_rng(request.param).integers([30, 40, 1000], size=(600, 3))
    sessions = [event(None, "0", timestamp=1, session_id="s")]
    known = [event(str(user), str(item), timestamp=int(time) + 1) for user, item, time in rows]
    return Snapshot.of(table_of(known + sessions, EVENT_SCHEMA))


def pairs(split, rows):
    return set(splits.pair_numbers(split.events)[rows].tolist())


def test_a_replay_trains_on_the_past_and_tests_each_pair_once_in_order(events):
    split, times = splits.replay(events, 0.1), events.records["timestamp"]
    assert times[split.train].max() < times[split.test].min()
    assert (np.diff(times[split.test]) >= 0).all()
    assert len(split.train) + len(split.test) == len(pairs(split, slice(None)))
    assert len(split.test) == pytest.approx(0.1 * len(pairs(split, slice(None))), abs=3)
    assert splits.has_repeats(events)


def test_a_holdout_leaks_no_pair_and_leaves_every_user_something(events):
    split, owners = splits.holdout(events, 0.2, seed=1), events.owner_indices()
    assert not pairs(split, split.train) & pairs(split, split.test)
    assert set(owners[split.test]) == set(range(30)) < set(owners[split.train])


def test_each_pair_tests_in_exactly_one_fold(events):
    folds = list(splits.folds(events, 4, seed=1))
    assert not any(pairs(fold, fold.train) & pairs(fold, fold.test) for fold in folds)
    tested = np.sort(np.concatenate([fold.test for fold in folds]))
    assert tested.tolist() == np.flatnonzero(events.current)[:-1].tolist()
