import pytest

from vicino_core.home.locks import InUse, Lock


def test_the_watch_on_every_test_notices_a_wrong_order(home, lock_faults):
    with home.lock(Lock.TIDY), home.lock(Lock.MODELS):
        assert lock_faults == []
        with home.lock(Lock.IMPORT), home.lock(Lock.RESTORE, wait=False):
            assert lock_faults == [(Lock.MODELS, Lock.IMPORT)]
    lock_faults.clear()


def test_a_lock_of_one_thing_leaves_the_others_free(home):
    with home.lock(InUse.PINNED, "a", shared=True), home.lock(InUse.PINNED, "b", wait=False):
        with pytest.raises(BlockingIOError), home.lock(InUse.PINNED, "a", wait=False):
            pass
        assert {path.name for path in (home.path / "locks").glob("pinned-*")} == {"pinned-a", "pinned-b"}
