"""The limit on native threads, as threadpoolctl reports it."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import sklearn.cluster  # noqa: F401 (loads BLAS and OpenMP)
from threadpoolctl import threadpool_info, threadpool_limits

from branchlab._utils.threads import limit_native_threads

TIMEOUT_SECONDS = 60


@pytest.fixture(autouse=True)
def _set_two_threads():
    with threadpool_limits(2):
        yield


def get_thread_counts(*user_apis):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] in user_apis}


def test_blas_limit_lasts_until_last_of_overlapping_contexts_exits():
    has_entered, may_exit = Event(), Event()

    def hold_limit():
        with limit_native_threads():
            has_entered.set()
            may_exit.wait(TIMEOUT_SECONDS)

    with ThreadPoolExecutor(1) as executor:
        with limit_native_threads():
            executor.submit(hold_limit)
            assert has_entered.wait(TIMEOUT_SECONDS)
        counts_during_overlap = get_thread_counts("blas")
        may_exit.set()
    assert counts_during_overlap == {1}
    assert get_thread_counts("blas", "openmp") == {2}


def test_limits_are_restored_after_exception():
    with pytest.raises(KeyError) as error, limit_native_threads():
        raise KeyError(get_thread_counts("blas", "openmp"))
    assert error.value.args == ({1},)
    assert get_thread_counts("blas", "openmp") == {2}
