"""If a new release of a library fails one of these, mend its module in `xcdask/_internals`."""

import ast
import inspect
import pkgutil
from operator import attrgetter
from pathlib import Path

import dask.array as da
import pytest
from distributed import Client, LocalCluster

import xcdask
from xcdask._internals import of_dask, of_distributed

NAMES = """
dask.threaded:default_pool dask.threaded:pools _thread:RLock._at_fork_reinit
dask.array._array_expr._io:FromGraph distributed.worker:thread_state
distributed.dashboard.scheduler:template_variables fsspec.asyn:iothread threading:_register_atexit
numba.core.compiler_lock:global_compiler_lock numba.core.caching:FunctionCache._index_key
numba.core.serialize:dumps sklearn.base:BaseEstimator._repr_html_inner
sklearn.base:BaseEstimator._get_fitted_attr_html
"""
ATTRIBUTES = """
scheduler.handlers scheduler.http_application scheduler.running scheduler.transitions
worker.state.tasks worker.state.executing worker.state.nthreads worker.memory_manager.memory_limit
task.suspicious task.worker_restrictions task.loose_restrictions task.annotations seen.last_seen
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_private_name_is_still_there(name):
    pkgutil.resolve_name(name)


@pytest.fixture(scope="module")
def running():
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, **loopback) as cluster,
        Client(cluster) as client,
    ):
        assert (future := client.submit(of_distributed.running_key)).result() == future.key
        scheduler, (worker,) = cluster.scheduler, cluster.workers.values()
        task, seen = scheduler.tasks[future.key], scheduler.workers[worker.address]
        yield type("Parts", (), locals())


@pytest.mark.parametrize("name", ATTRIBUTES.split())
def test_an_attribute_of_a_cluster_is_still_there(running, name):
    attrgetter(name)(running)


def test_a_cluster_still_tells_how_far_it_adapts(running):
    running.cluster.adapt(minimum=1, maximum=7).stop()
    assert of_distributed.most_workers(running.cluster) == 7


def test_an_array_still_has_its_empty_chunk():
    assert of_dask.meta_of(da.ones(3, dtype="i2")).dtype == "i2"


def test_numba_still_keeps_its_cache_where_we_replace_it():
    import numba.core.caching

    assert "self._cache_file.load(key)" in inspect.getsource(numba.core.caching.Cache)
    assert hasattr(numba.njit(lambda: 0), "_cache")


@pytest.mark.slow
def test_no_other_module_imports_a_private_one():
    for path in Path(xcdask.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if (
                isinstance(node, ast.ImportFrom)
                and not node.level
                and "_internals" not in path.parts
            ):
                assert "._" not in node.module and "numba.core" not in node.module, path
