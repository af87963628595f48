import dataclasses
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import td0lib as td

BOYAN = td.load("boyan")


def assert_results_equal(actual, expected):
    np.testing.assert_equal(dataclasses.asdict(actual), dataclasses.asdict(expected))


@dataclasses.dataclass
class WorkerKillingExecutor:
    """Makes the cluster's worker with the id `process_id` exit during a late batch."""

    executor: object
    process_id: int

    def submit(self, function, job, runs, monitor):
        process_id = self.process_id

        def exit_or_call(*args):
            if os.getpid() == process_id:
                os._exit(1)
            return function(*args)

        task = function if runs.start < 8000 else exit_or_call
        return self.executor.submit(task, job, runs, monitor)


def test_cluster_result_is_unchanged_when_a_worker_dies():
    options = {"n": [10, 2000], "runs": 20_000, "epsilon": 5, "keep": "summary"}
    expected = td.simulate(BOYAN, **options)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, Client(cluster) as client:
        fractions = []
        executor = client.get_executor()
        result = td.simulate(BOYAN, **options, executor=executor, progress=fractions.append)
        assert_results_equal(result, expected)
        assert fractions == sorted(fractions)
        assert fractions[-1] == 1

        process_id = min(client.run(os.getpid).values())
        executor = WorkerKillingExecutor(client.get_executor(pure=False), process_id)
        assert_results_equal(td.simulate(BOYAN, **options, executor=executor), expected)
        assert process_id not in client.run(os.getpid, on_error="ignore").values()


@pytest.mark.timeout(120, method="thread")
def test_keyboard_interrupt_stops_the_workers(request):
    # A browser test's event loop may hold the signal, and a background job ignores it.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    td.simulate(BOYAN, 1)
    # Leaving the block waits for the workers, so the test ends only if they do.
    with ThreadPoolExecutor(2) as pool, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        td.simulate(BOYAN, 1e11, executor=pool)


def test_progress_ends_at_one_in_the_calling_thread():
    fractions = []
    thread_ids = set()

    def record_progress(fraction):
        fractions.append(fraction)
        thread_ids.add(threading.get_ident())

    result = td.simulate(BOYAN, 10, progress=record_progress)
    assert fractions[-1] == 1
    assert thread_ids == {threading.get_ident()}
    assert_results_equal(result, td.simulate(BOYAN, 10))


@pytest.mark.timeout(120, method="thread")
def test_progress_advances_within_a_batch_and_can_cancel():
    def cancel_once_started(fraction):
        if fraction > 0:
            raise InterruptedError(fraction)

    with ThreadPoolExecutor(1) as pool, pytest.raises(InterruptedError) as raised:
        td.simulate(BOYAN, 1e12, runs=2, executor=pool, progress=cancel_once_started)
    assert raised.value.args[0] < 0.5
