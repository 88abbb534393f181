"""Data, work files and checkpoints on a real S3 server, on loopback."""

import gc
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import s3fs
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.conftest import wait_until
from tests.problems import same_weights, text_like
from xcdask._io.folders import Folder
from xcdask._io.parcels import discard, store
from xcdask._io.temporary import TemporaryFolder

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed"),
]
FIRST_WRITE = "bucket/first"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def server_command(folder, host):
    """The command that starts a server there, and the `storage_options` of its administrator."""
    admin = {"accessKey": "made-up-key", "secretKey": "made-up-secret"}
    limited = {"accessKey": "limited-key", "secretKey": admin["secretKey"]}
    identities = [
        {"name": "admin", "credentials": [admin], "actions": ["Admin", "Read", "Write", "List"]},
        {
            "name": "limited",
            "credentials": [limited],
            "actions": [f"{action}:bucket/mine/*" for action in ("Read", "Write", "List")],
        },
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{s}.port{kind}" for s in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", f"-ip={host}", f"-ip.bind={host}", f"-dir={folder}"]
    command += [f"-s3.config={folder / 's3.json'}", "-master.volumeSizeLimitMB=64"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    url = f"http://{host}:{ports['s3.port']}"
    return command, {"key": admin["accessKey"], "secret": admin["secretKey"], "endpoint_url": url}


def make_bucket(options):
    """Once the server listens."""
    url = urlsplit(options["endpoint_url"])
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex((url.hostname, url.port)) == 0:
                break
        time.sleep(0.1)
    s3fs.S3FileSystem(**options).mkdir("bucket")
    # One of a new server's first writes times out, is sent again, and may land once more later.
    for size in (28, 1000, 2**21):
        s3fs.S3FileSystem(**options).pipe_file(FIRST_WRITE, b"1" * size)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    command, options = server_command(folder, "127.0.0.1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            make_bucket(options)
            yield options
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def options(server):
    """The `storage_options` of a server that has an empty bucket."""
    yield server
    if paths := files(server, "bucket"):
        s3fs.S3FileSystem(**server).rm(paths)


@pytest.fixture
def requests(monkeypatch):
    """The name of every request that this process makes."""
    made, call = [], s3fs.S3FileSystem._call_s3

    async def noted(self, method, *arguments, **options):
        made.append(method)
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", noted)
    return made


def files(options, prefix):
    found = s3fs.S3FileSystem(**options, use_listings_cache=False).find(prefix)
    return [path for path in found if path != FIRST_WRITE]


def test_a_parcel_is_one_request_each_way_and_many_are_deleted_in_one(options, requests):
    folder = Folder("s3://bucket/work", options)
    parcels = [store(folder, "x", [np.arange(n), np.ones(3)]) for n in range(20)]
    assert parcels[5].load()[0].tolist() == [0, 1, 2, 3, 4]
    discard(folder, parcels)
    assert requests == ["put_object"] * 20 + ["get_object", "delete_objects"]
    assert not files(options, "bucket")


def test_no_bucket_is_made_and_a_prefix_is_enough(options, requests):
    limited, (X, y) = options | {"key": "limited-key"}, text_like(60, 3)
    places = {"work_dir": "s3://bucket/mine/work", "checkpoint": "s3://bucket/mine/checkpoint"}
    model = xcdask.WestonWatkinsSVC(tol=0.5, storage_options=limited, **places).fit(X, y)
    model.save("s3://bucket/mine/model", storage_options=limited)
    assert same_weights(xcdask.load("s3://bucket/mine/model", storage_options=limited), model)
    with pytest.raises(OSError):
        model.set_params(work_dir="s3://bukket/mine/work").fit(X, y)
    assert "create_bucket" not in requests


def test_a_folder_that_is_collected_in_the_client_s_own_event_loop_is_removed(options):
    owners = [TemporaryFolder("s3://bucket/collected", options)]
    assert files(options, "bucket/collected")
    loop = owners[0].folder.fs.loop
    loop.call_soon_threadsafe(owners.clear)
    loop.call_soon_threadsafe(gc.collect)  # the error of a failed request leaves it in a cycle
    wait_until(lambda: not files(options, "bucket/collected"))


def test_weights_that_are_still_in_the_bucket_at_exit_are_removed(options):
    program = f"""
import xcdask, s3fs, dask, tests.problems
dask.config.set(scheduler=lambda *a, **k: dask.get(*a))  # an unknown one, so all state is stored
model = xcdask.OneVsRestSVC(tol=0.9, work_dir="s3://bucket/work", storage_options={options})
model.fit(*tests.problems.text_like(60, 3))
print(s3fs.S3FileSystem(**{options}, use_listings_cache=False).find("bucket"))
"""
    root = Path(__file__).parents[2]
    ended = subprocess.run(
        [sys.executable, "-c", program], cwd=root, capture_output=True, text=True
    )
    assert "/weights-" in ended.stdout and (ended.returncode, ended.stderr) == (0, "")
    assert not files(options, "bucket")


def test_a_cluster_fits_and_resumes_with_everything_on_s3(options, cluster):
    for _ in range(2):
        cluster.add_worker()
    X, y = text_like(400, 30, 1000)
    xcdask.to_zarr(X, y, "s3://bucket/rows.zarr", storage_options=options)
    rows, labels = xcdask.from_zarr("s3://bucket/rows.zarr", storage_options=options)
    places = {"work_dir": "s3://bucket/work", "checkpoint": "s3://bucket/checkpoint"}
    settings = {"n_blocks": 2, "random_state": 0, "tol": 1e-4}
    model = xcdask.WestonWatkinsSVC(**settings, storage_options=options, **places)
    with pytest.warns(ConvergenceWarning):  # few passes, since each is hundreds of requests
        model.set_params(max_iter=2).fit(rows, labels)
        model.set_params(max_iter=4).fit(rows, labels)
        assert same_weights(model, xcdask.WestonWatkinsSVC(**settings, max_iter=4).fit(X, y))
    assert model.score(rows, labels) > 0.99
    del model
    gc.collect()
    wait_until(lambda: not any("xcdask-" in path for path in files(options, "bucket/work")))
    assert len({path.split("/")[2] for path in files(options, "bucket/checkpoint")}) == 2
