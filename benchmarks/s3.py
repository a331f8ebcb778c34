"""The store's S3 code against obstore, on SeaweedFS on loopback, in this process's CPU seconds.

It needs `pip install obstore`, and the `weed` of `make test-services` on the PATH.
"""

import multiprocessing
import os
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from obstore.store import S3Store

from benchmarks.harness import best_of, show
from tahqiq.store import Store
from tests.proxy import LOOPBACK, proxy_to
from tests.s3 import KEY, SECRET, client, running_seaweed, settings

BUCKET = "bench"
ROOT = f"s3://{BUCKET}"
SMALL, LARGE = (random.Random(0).randbytes(size) for size in (100_000, 128 << 20))
REQUESTS, LISTED = 200, 3000
ROUNDS = 3
FORK_SECONDS = 30


def peer_at(port: int) -> S3Store:
    """obstore ignores AWS_EC2_METADATA_DISABLED, so it is given keys and loopback for all."""
    url = f"http://{LOOPBACK}:{port}"
    return S3Store(
        BUCKET,
        access_key_id=KEY,
        secret_access_key=SECRET,
        endpoint=url,
        metadata_endpoint=url,
        client_options={"allow_http": True},
    )


def compare_speed(store: Store, peer: S3Store) -> None:
    names = [f"small/{number}" for number in range(REQUESTS)]
    starts = random.Random(0).sample(range(len(LARGE) - len(SMALL)), REQUESTS)
    for number in range(LISTED):
        peer.put(f"listed/{number:06}.mp3", b"")
    jobs = {
        f"Writing {REQUESTS} files of 100 kB": (
            lambda: [store.write(f"{ROOT}/{name}", SMALL) for name in names],
            lambda: [peer.put(name, SMALL) for name in names],
        ),
        f"Reading {REQUESTS} files of 100 kB": (
            lambda: [store.read(f"{ROOT}/{name}") for name in names],
            lambda: [bytes(peer.get(name).bytes()) for name in names],
        ),
        "Writing 128 MiB": (
            lambda: store.write(f"{ROOT}/large", LARGE),
            lambda: peer.put("large", LARGE),
        ),
        "Reading 128 MiB": (
            lambda: store.read(f"{ROOT}/large"),
            lambda: bytes(peer.get("large").bytes()),
        ),
        f"Reading {REQUESTS} ranges of 100 kB": (
            lambda: [store.read(f"{ROOT}/large", start, len(SMALL)) for start in starts],
            lambda: [bytes(peer.get_range("large", start=s, length=len(SMALL))) for s in starts],
        ),
        f"Listing {LISTED} files": (
            lambda: store.walk(f"{ROOT}/listed"),
            lambda: peer.list("listed", chunk_size=1000).collect(),
        ),
    }
    for name, contenders in jobs.items():
        ours, theirs = best_of(ROUNDS, *contenders, clock=time.process_time)
        show(f"{name}: ours", ours * 1000, "CPU ms")
        show(f"{name}: obstore", theirs * 1000, "CPU ms")
        show(f"{name}: ours / obstore", ours / theirs, "times")


def reads_after_a_fork(read: Callable[[], object]) -> bool:
    """Reads here and then in a forked child, as a loader and then its DataLoader workers do."""
    read()
    child = multiprocessing.get_context("fork").Process(target=read)
    child.start()
    child.join(FORK_SECONDS)
    has_read = child.exitcode == 0
    child.kill()
    child.join()
    return has_read


def compare_behaviour(port: int) -> None:
    data = LARGE[:4_000_000]
    with proxy_to(port) as proxy:
        os.environ["AWS_ENDPOINT_URL"] = proxy.url
        store, proxy_port = Store(), int(proxy.url.rpartition(":")[2])
        store.write(f"{ROOT}/file", data)
        readers = {
            "ours": lambda: store.read(f"{ROOT}/file"),
            "obstore": lambda: bytes(peer_at(proxy_port).get("file").bytes()),
        }
        faults = {
            "two answers of 503": lambda: proxy.fail(status=503, times=2),
            "3 dropped connections": lambda: proxy.drop(after_bytes=300_000, times=3),
            "12 dropped connections": lambda: proxy.drop(after_bytes=300_000, times=12),
        }
        for who, read in readers.items():
            for fault, inject in faults.items():
                proxy.reset()
                inject()
                is_right = False
                with suppress(Exception):
                    is_right = read() == data
                print(f"Reads through {fault}: {who}: {is_right}")
            proxy.reset()
            print(f"Reads in a forked process: {who}: {reads_after_a_fork(read)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_seaweed(Path(folder)) as port:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(settings(port, f"{folder}/cache"))
        client().create_bucket(Bucket=BUCKET)
        compare_speed(Store(), peer_at(port))
        compare_behaviour(port)


if __name__ == "__main__":
    main()
