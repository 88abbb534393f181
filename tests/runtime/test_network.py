"""A cluster of separate hosts, which share nothing but an S3 server at the end of slow links.

Each host is a network namespace with a temporary folder of its own. VDE's wirefilter joins it to a
bridge in the server's namespace, and delays every packet by 10 ms.
"""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import pytest
from distributed import Client

import xcdask
from tests.conftest import wait_until
from tests.io.test_s3 import files, make_bucket, server_command
from tests.problems import same_weights, text_like

pytestmark = pytest.mark.slow

TOOLS = ("ip", "vde_plug", "wirefilter", "weed")
HOSTS = {"server": "10.77.0.1", "scheduler": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
SCHEDULER = f"tcp://{HOSTS['scheduler']}:8786"


class Network:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        self._names = {host: f"xcdask-{os.getpid()}-{host}" for host in HOSTS}
        for host, name in self._names.items():
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
            self._ip(host, "link set lo up")
            self._ip(
                host,
                "link add wire type bridge" if host == "server" else "tuntap add wire mode tap",
            )
            self._ip(host, f"address add {HOSTS[host]}/24 dev wire")
            self._ip(host, "link set wire up")
            if host != "server":
                self._ip("server", f"tuntap add dev {host} mode tap")
                self._ip("server", f"link set dev {host} master wire up")
                plugs = [
                    self._start(
                        [*self._on(end), "vde_plug", f"tap://{tap}"], stdin=PIPE, stdout=PIPE
                    )
                    for end, tap in [(host, "wire"), ("server", host)]
                ]
                for sender, receiver in (plugs, plugs[::-1]):
                    self._start(
                        ["wirefilter", "--delay", "10"], stdin=sender.stdout, stdout=receiver.stdin
                    )

    def start(self, host, command, **options):
        hide = ["sh", "-c", 'mount -t tmpfs own "$TMPDIR" && exec "$@"', "sh"]
        environment = os.environ | {
            "TMPDIR": str(self._folder),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return self._start([*self._on(host), *hide, *command], env=environment, **options)

    def _on(self, host):
        return ["ip", "netns", "exec", self._names[host]]

    def _ip(self, host, line):
        subprocess.run(["ip", "-n", self._names[host], *line.split()], check=True)

    def _start(self, command, **options):
        options = {"stderr": subprocess.DEVNULL, "start_new_session": True} | options
        process = self._stack.enter_context(subprocess.Popen(command, **options))
        self._stack.callback(self._kill, process)
        return process

    @staticmethod
    def _kill(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def network(tmp_path):
    if lacking := [tool for tool in TOOLS if not shutil.which(tool)]:
        pytest.skip(f"{', '.join(lacking)} not installed")
    (tmp_path / "own").mkdir()
    trial = f"xcdask-{os.getpid()}-trial"
    with ExitStack() as stack:
        try:
            for line in (f"netns add {trial}", f"-n {trial} tuntap add dev wire mode tap"):
                subprocess.run(["ip", *line.split()], check=True)
        except subprocess.CalledProcessError:
            pytest.skip("network namespaces with tap devices cannot be made here")
        finally:
            subprocess.run(["ip", "netns", "delete", trial])
        yield Network(stack, tmp_path / "own")


def test_a_fit_across_hosts_gives_the_weights_that_threads_do(network, tmp_path):
    command, options = server_command(tmp_path, HOSTS["server"])
    network.start("server", command, cwd=tmp_path)
    dask = [sys.executable, "-m", "dask"]
    network.start("scheduler", [*dask, "scheduler", "--host", HOSTS["scheduler"], "--no-dashboard"])
    for host in ("one", "two"):
        worker = ["worker", SCHEDULER, "--host", HOSTS[host], "--nthreads", "1", "--no-nanny"]
        network.start(host, [*dask, *worker, "--no-dashboard"])
    program = [sys.executable, "-m", "tests.runtime.test_network", json.dumps(options)]
    client = network.start("scheduler", program, cwd=Path(__file__).parents[2], stderr=PIPE)
    errors = client.communicate(timeout=600)[1]
    assert client.returncode == 0, errors.decode()


def be_the_client(options):
    make_bucket(options)
    X, y = text_like(400, 30, 1000)
    settings = {"n_blocks": 4, "random_state": 0, "tol": 0.2}
    expected = xcdask.WestonWatkinsSVC(**settings).fit(X, y)
    with Client(SCHEDULER, timeout=120) as client:
        client.wait_for_workers(2)
        began = time.monotonic()
        client.run(int)
        assert time.monotonic() - began >= 0.04  # two links, there and back
        with pytest.raises(FileNotFoundError, match="cannot see"):
            xcdask.WestonWatkinsSVC().fit(X, y)
        xcdask.to_zarr(X, y, "s3://bucket/rows.zarr", storage_options=options)
        rows, labels = xcdask.from_zarr("s3://bucket/rows.zarr", storage_options=options)
        model = xcdask.WestonWatkinsSVC(
            **settings, work_dir="s3://bucket/work", storage_options=options
        )
        assert same_weights(model.fit(rows, labels), expected)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        assert model.score(rows, labels) == expected.score(X, y)
    del model
    gc.collect()
    # The server lists the empty parent folder as if it were a file.
    wait_until(lambda: not set(files(options, "bucket/work")) - {"bucket/work"})


if __name__ == "__main__":
    be_the_client(json.loads(sys.argv[1]))
