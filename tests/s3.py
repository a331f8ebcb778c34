"""Buckets on loopback: moto's server, and a real SeaweedFS for tests marked `services`.

`s3` and `seaweed` point the AWS settings at their server and give a new `s3://bucket`. Add
`s3_proxy` to a test that uses either, to count its requests and to inject faults.
"""

import json
import logging
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tahqiq.store import Store, download, join
from tests.proxy import LOOPBACK, proxy_to

KEY, SECRET = "testing", "not-a-secret"


def upload(folder, url):
    """Copies a local folder to `url`, and returns that."""
    store = Store()
    for path in Path(folder).rglob("*"):
        if path.is_file():
            store.write(join(url, path.relative_to(folder).as_posix()), path.read_bytes())
    return url


def client(port=None):
    """A boto3 client of the test's server."""
    import boto3
    from botocore.config import Config

    return boto3.Session(KEY, SECRET, region_name="us-east-1").client(
        "s3",
        endpoint_url=f"http://{LOOPBACK}:{port}" if port else os.environ["AWS_ENDPOINT_URL"],
        config=Config(retries={"total_max_attempts": 1}),
    )


def settings(port, cache):
    """The environment that points every client at a server on loopback, and nowhere else."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "TAHQIQ_CACHE": str(cache),
        "no_proxy": LOOPBACK,
    }


def _new_bucket(port, monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in settings(port, tmp_path_factory.mktemp("cache")).items():
        monkeypatch.setenv(name, value)
    bucket = f"test-{uuid.uuid4().hex[:12]}"
    client().create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


@pytest.fixture(scope="session")
def moto_port():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def s3(moto_port, monkeypatch, tmp_path_factory):
    return _new_bucket(moto_port, monkeypatch, tmp_path_factory)


@pytest.fixture(scope="session")
def seaweed_port(tmp_path_factory):
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@contextmanager
def running_seaweed(folder):
    if not shutil.which("weed"):
        pytest.fail("SeaweedFS's `weed` is not on PATH. Run `make test-services`.")
    identity = {
        "name": KEY,
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
    services = ("master", "volume", "filer", "s3")
    ports = _free_ports([f"{name}.port{kind}" for name in services for kind in ("", ".grpc")])
    options = {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 1000,  # each bucket takes volumes of its own
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.config": folder / "identities.json",
        **ports,
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        _wait_until_writable(server, ports["s3.port"], folder / "log")
        yield ports["s3.port"]
    finally:
        server.kill()
        server.wait()


def _free_ports(names):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in names]
        return {name: bound.getsockname()[1] for name, bound in zip(names, sockets, strict=True)}


def _wait_until_writable(server, port, log):
    from botocore.exceptions import BotoCoreError, ClientError

    s3_client, deadline = client(port), time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            bucket = f"ready-{uuid.uuid4().hex[:12]}"
            s3_client.create_bucket(Bucket=bucket)
            s3_client.put_object(Bucket=bucket, Key="ready", Body=b"ready")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.3)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture
def seaweed(seaweed_port, monkeypatch, tmp_path_factory):
    return _new_bucket(seaweed_port, monkeypatch, tmp_path_factory)


@pytest.fixture
def s3_proxy(request, monkeypatch):
    """Serves every client made from now on. Tries follow each other with next to no pause."""
    request.getfixturevalue("seaweed" if request.node.get_closest_marker("services") else "s3")
    monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with proxy_to(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
