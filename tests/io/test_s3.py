"""Data, work files and checkpoints on a real S3 server, on loopback."""

import gc
import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
import s3fs
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import same_weights, text_like

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture
def options(tmp_path, monkeypatch):
    """The `storage_options` of a server that has an empty bucket."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    keys = {"accessKey": "made-up-key", "secretKey": "made-up-secret"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{s}.port{kind}" for s in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}"]
    command += [f"-s3.config={tmp_path / 's3.json'}", "-master.volumeSizeLimitMB=64"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    server = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
    options = {
        "key": keys["accessKey"],
        "secret": keys["secretKey"],
        "endpoint_url": f"http://127.0.0.1:{ports['s3.port']}",
    }
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0:
                    break
            time.sleep(0.1)
        s3fs.S3FileSystem(**options).mkdir("bucket")
        yield options
    finally:
        server.kill()
        server.wait()


def test_a_cluster_fits_and_resumes_with_everything_on_s3(options, cluster):
    for _ in range(2):
        cluster.add_worker()
    X, y = text_like(400, 30, 1000)
    xcdask.to_zarr(X, y, "s3://bucket/rows.zarr", storage_options=options)
    rows, labels = xcdask.from_zarr("s3://bucket/rows.zarr", storage_options=options)
    places = {"work_dir": "s3://bucket/work", "checkpoint": "s3://bucket/checkpoint"}
    model = xcdask.WestonWatkinsSVC(n_blocks=2, random_state=0, storage_options=options, **places)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(rows, labels)
    model.set_params(max_iter=100).fit(rows, labels)
    assert same_weights(model, xcdask.WestonWatkinsSVC(n_blocks=2, random_state=0).fit(X, y))
    assert model.score(rows, labels) > 0.99
    del model
    gc.collect()
    fs = s3fs.S3FileSystem(**options, use_listings_cache=False)
    assert [path for path in fs.find("bucket/work") if "xcdask-" in path] == []
    assert len({path.split("/")[2] for path in fs.find("bucket/checkpoint")}) == 2
