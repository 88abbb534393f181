"""Real scheduler and worker processes."""

import gc
import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.conftest import ESTIMATORS, wait_until
from tests.problems import same_weights, text_like
from xcdask._io.checkpoint import Checkpoint
from xcdask._runtime import keeping

pytestmark = pytest.mark.slow

X, y = text_like(n_classes=200)


def on_threads(model):
    with dask.config.set(scheduler="threads", num_workers=2):
        return model.fit(X, y)


def test_threads_and_two_processes_give_equal_weights(cluster, tmp_path):
    for _ in range(2):
        cluster.add_worker("--memory-limit", "3GB")
    cluster.client.wait_for_workers(2)
    xcdask.to_zarr(X, y, tmp_path / "rows.zarr")
    rows, labels = xcdask.from_zarr(tmp_path / "rows.zarr")
    for estimator in ESTIMATORS.values():
        model = estimator(random_state=0, work_dir=tmp_path / "work").fit(rows, labels)
        expected = on_threads(estimator(random_state=0))
        assert same_weights(model, expected)
        assert model.plan_.memory_limit == 1.5e9
        assert model.score(rows, labels) == expected.score(X, y)
    names = cluster.client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.task_prefixes])
    assert "pair-update" in names
    gc.collect()
    wait_until(lambda: len([*(tmp_path / "work").iterdir()]) == 1)  # the earlier models' have gone
    (folder,) = (tmp_path / "work").iterdir()
    assert {path.name.split("-")[0] for path in folder.iterdir()} == {"weights", "zarr.json"}
    del model
    gc.collect()
    wait_until(lambda: not folder.exists())  # once the scheduler has said that it needs none
    persisted = estimator(random_state=0, work_dir=folder.parent).fit(rows, labels)
    persisted = persisted.predict(rows).persist()
    gc.collect()
    assert persisted.compute().tolist() == expected.predict(X).tolist()
    # The files stay while a lost chunk might have to be made again, and no longer.
    assert not any(map(keeping._is_unused, keeping._KEPT.values())) and any(folder.parent.iterdir())
    del persisted
    gc.collect()
    wait_until(lambda: not any(folder.parent.iterdir()))


DIES_IN_A_ROUND = """
import os, distributed
class Dies(distributed.WorkerPlugin):
    def transition(self, key, start, finish, **_):
        if start == "executing" and "pair-update" in str(key):
            os.kill(os.getpid(), 9)
async def dask_setup(worker):
    await worker.plugin_add(Dies())
"""


def test_a_worker_is_killed_mid_round_and_another_joins(cluster):
    doomed, _ = cluster.add_worker("--preload", DIES_IN_A_ROUND), cluster.add_worker()
    cluster.client.wait_for_workers(2)
    model = xcdask.WestonWatkinsSVC(random_state=0, n_blocks=2)
    expected = on_threads(clone(model))

    def replace_it(record):
        if record["pass"] == 1:
            cluster.add_worker()
            cluster.client.wait_for_workers(2)

    assert same_weights(model.set_params(callbacks=[replace_it]).fit(X, y), expected)
    assert doomed.wait(300) == -9


@pytest.mark.parametrize("anchored", [False, True])
def test_a_worker_that_holds_duals_is_killed_between_passes(
    cluster, anchored, monkeypatch, tmp_path
):
    """Its state is made again from the start of the fit, or from the last anchor."""
    if anchored:
        monkeypatch.setattr("xcdask._runtime.fit_state._MOST_REMEMBERED", 60)
    worker, stored = cluster.add_worker(), []

    def kill(record):
        if record["pass"] == 4:
            stored.extend(tmp_path.glob("*/duals-0-0-*"))
            worker.kill()
            cluster.add_worker()

    model = xcdask.WestonWatkinsSVC(random_state=0, n_blocks=4, work_dir=tmp_path, callbacks=[kill])
    assert same_weights(
        model.fit(X, y), on_threads(xcdask.WestonWatkinsSVC(random_state=0, n_blocks=4))
    )
    assert len(stored) == 4 * anchored


def test_tasks_that_run_again_bring_no_old_checkpoint_back(cluster, tmp_path, monkeypatch):
    worker, seen, commit = cluster.add_worker(), [], Checkpoint.commit

    def look_and_commit(*arguments):
        seen[:] = sorted(path.name[:14] for path in tmp_path.glob("checkpoint/pass-*"))
        commit(*arguments)

    def kill(record):
        if record["pass"] == 3:
            cluster.add_worker()
            worker.kill()
        return record["pass"] == 3

    model = xcdask.WestonWatkinsSVC(checkpoint=tmp_path / "checkpoint", callbacks=[kill])
    monkeypatch.setattr(Checkpoint, "commit", look_and_commit)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert seen == ["pass-000000002", "pass-000000003"]


def test_a_value_that_the_client_sends_each_pass_can_be_checkpointed(cluster, tmp_path):
    cluster.add_worker()
    rows, labels = text_like(100, 5)
    model = xcdask.LpNormSVC(random_state=0, n_blocks=2, checkpoint=tmp_path / "checkpoint")
    with dask.config.set(scheduler="threads"):
        expected = clone(model).set_params(checkpoint=None).fit(rows, labels)
    assert same_weights(model.fit(rows, labels), expected) and model.n_iter_ > 1


def test_a_worker_lost_during_the_opening_checks_does_not_fail_a_fit(cluster):
    dies = (
        "import os, xcdask._io.folders as f; f.Folder.check_visible = lambda *_, **__: os._exit(1)"
    )
    doomed, _ = cluster.add_worker("--preload", dies), cluster.add_worker()
    cluster.client.wait_for_workers(2)
    assert xcdask.WestonWatkinsSVC(tol=0.5).fit(X, y).duality_gap_ <= 0.5
    assert doomed.wait(300) == 1


def test_a_cluster_that_adapts_from_no_workers_is_asked_for_some(caplog):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    rows, labels = text_like(12_000, 40)
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **loopback) as cluster:
        cluster.adapt(minimum=0, maximum=4, interval="100ms")
        with Client(cluster), caplog.at_level(logging.WARNING, "xcdask"):
            model = xcdask.WestonWatkinsSVC(random_state=0, memory_limit="1GB").fit(rows, labels)
    assert "Waiting for workers" in caplog.text
    assert len(model.plan_.blocks) == 4 and model.duality_gap_ <= model.tol


def test_a_worker_that_joins_late_gets_blocks(cluster):
    cluster.add_worker()

    def join(record):
        if record["pass"] == 1:
            cluster.add_worker("--name", "late")
            cluster.client.wait_for_workers(2)

    with get_task_stream(cluster.client) as stream:
        xcdask.WestonWatkinsSVC(n_blocks=8, callbacks=[join]).fit(X, y)
    workers = Counter(task["worker"] for task in stream.data if "pair-update" in str(task["key"]))
    assert len(workers) == 2 and min(workers.values()) > workers.total() / 5


def test_a_limit_above_a_worker_s_own_gets_a_warning(cluster):
    cluster.add_worker("--memory-limit", "2GB")
    with pytest.warns(UserWarning, match="memory_limit is 5,000 MB, but a worker has only 2,000"):
        xcdask.WestonWatkinsSVC(memory_limit="5GB").plan(X, y)


def test_every_task_may_run_twice(estimator):
    def fit(times):
        def get(graph, keys, **options):
            return [dask.threaded.get(graph, keys, **options) for _ in range(times)][-1]

        with dask.config.set(scheduler=get, num_workers=2):
            return estimator(memory_limit="102MB").fit(X, y)

    assert same_weights(fit(2), fit(1))


@pytest.mark.parametrize("place", ["work_dir", "checkpoint"])
def test_a_worker_that_cannot_see_the_files_is_told_so(cluster, place):
    cluster.add_worker()
    with pytest.raises(FileNotFoundError, match="cannot see .* work_dir= and checkpoint="):
        xcdask.WestonWatkinsSVC(**{place: f"memory://{place}-of-this-process"}).fit(X, y)


def test_an_executor_may_be_the_scheduler():
    with ThreadPoolExecutor(2) as pool, dask.config.set(scheduler=pool, num_workers=2):
        model = xcdask.WestonWatkinsSVC(random_state=0).fit(X, y)
    assert same_weights(model, on_threads(xcdask.WestonWatkinsSVC(random_state=0)))


def test_a_worker_without_the_package_is_named(cluster):
    cluster.add_worker("--preload", "import sys; sys.modules['xcdask'] = None")
    with pytest.raises(ModuleNotFoundError, match="xcdask is not installed on tcp://127.0.0.1"):
        xcdask.WestonWatkinsSVC().fit(X, y)
