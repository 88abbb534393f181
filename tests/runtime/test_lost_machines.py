"""Many workers die together, at Dask's default settings."""

import gc
import os
import signal
import time
from threading import Thread

import dask
import dask.array as da
import dask.dataframe as dd
import pytest
from distributed import KilledWorker
from sklearn.base import clone

import xcdask
from tests.conftest import wait_until
from tests.problems import same_weights, text_like
from tests.texts import products
from xcdask._runtime import keeping

pytestmark = pytest.mark.slow

X, y = text_like(300, 20)


def unluckiest(dask_scheduler):
    """The process with the task that has been blamed most."""
    blames = {w.pid: [t.suspicious for t in w.processing] for w in dask_scheduler.workers.values()}
    return max(blames, key=lambda pid: max(blames[pid], default=-1))


def test_a_fit_survives_the_loss_of_a_machine_of_workers(cluster):
    """They stop together, and the scheduler then learns of them one by one."""
    doomed = [cluster.add_worker() for _ in range(7)]
    cluster.client.wait_for_workers(len(doomed))

    def kill():
        time.sleep(1)  # for tasks to be assigned to them
        for left in reversed(range(len(doomed))):
            os.kill(cluster.client.run_on_scheduler(unluckiest), signal.SIGKILL)
            wait_until(lambda: len(cluster.client.nthreads()) == left)  # noqa: B023
        cluster.add_worker()

    def strike(record):
        if record["pass"] == 1:
            for worker in doomed:
                worker.send_signal(signal.SIGSTOP)
            Thread(target=kill).start()

    model = xcdask.WestonWatkinsSVC(random_state=0, n_blocks=4, tol=0.5)
    with dask.config.set(scheduler="sync"):
        expected = clone(model).fit(X, y)
    assert same_weights(model.set_params(callbacks=[strike]).fit(X, y), expected)
    assert all(worker.poll() for worker in doomed)


def test_a_task_that_kills_every_worker_that_it_meets_ends_the_fit(cluster):
    for _ in range(5):
        cluster.add_worker()
    cluster.client.wait_for_workers(5)
    deadly = da.from_delayed(dask.delayed(signal.raise_signal)(9), (2, 2), float)
    with pytest.raises(KilledWorker):
        xcdask.WestonWatkinsSVC().fit(deadly, [0, 1])
    assert len(cluster.client.nthreads()) == 1


def test_a_persisted_series_outlives_its_model_and_a_worker(cluster, tmp_path):
    worker, table = cluster.add_worker(), products()
    svc = xcdask.WestonWatkinsSVC(work_dir=tmp_path / "work")
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", svc)])
    model.fit(table["name"], table["code"])
    answers = model.predict(dd.from_pandas(table["name"], npartitions=2)).persist()
    assert answers.compute().tolist() == table["code"].tolist()
    del model, svc
    gc.collect()
    assert keeping._KEPT and not any(map(keeping._is_unused, keeping._KEPT.values()))
    worker.kill()
    cluster.add_worker()
    assert answers.compute().tolist() == table["code"].tolist()
    del answers
    gc.collect()
    wait_until(lambda: not any((tmp_path / "work").iterdir()))
