"""The real sensor's ticks over a bucket the size of everyayah, on a stub of S3 on loopback.

The stub only lists, and waits before each page as S3 does. The output is local and empty, so the
last tick also asks for a run of every reciter.
"""

import multiprocessing
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import dagster as dg

from benchmarks.harness import show
from tahqiq.core.clips import Numbering
from tahqiq.quran.text import ayah_count
from tahqiq_dagster import definitions

RECITERS = 80
PAGE_KEYS = 1000
PAGE_SECONDS = 0.15
DAGSTERS_LIMIT = 60

_OBJECTS = [
    f"<Contents><Key>FOLDER{sura:03}{aya:03}.mp3</Key>"
    "<LastModified>2024-05-01T12:00:00.000Z</LastModified>"
    f"<ETag>&quot;{sura * 1000 + aya:032x}&quot;</ETag><Size>{90_000 + aya}</Size>"
    "<StorageClass>STANDARD</StorageClass></Contents>"
    for sura in range(1, 115)
    for aya in range(1, ayah_count(sura, Numbering.HAFS) + 1)
]


class Stub(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        start = int(query.get("continuation-token", 0))
        end, is_cut = start + PAGE_KEYS, False
        if query["prefix"] == "audio/":
            folder = "<CommonPrefixes><Prefix>audio/Reciter_{}_64kbps/</Prefix></CommonPrefixes>"
            listed = "".join(map(folder.format, range(RECITERS)))
        else:
            listed = "".join(_OBJECTS[start:end]).replace("FOLDER", query["prefix"])
            is_cut = end < len(_OBJECTS)
        body = (
            '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<EncodingType>url</EncodingType><IsTruncated>{str(is_cut).lower()}</IsTruncated>"
            f"<NextContinuationToken>{end}</NextContinuationToken>{listed}</ListBucketResult>"
        ).encode()
        time.sleep(PAGE_SECONDS)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def tick(config: Path) -> None:
    config.write_text("sources: [{name: studio, kind: reciters, path: s3://bucket/audio}]")
    defs = definitions.defs()
    with (
        dg.instance_for_test() as instance,
        dg.build_sensor_context(
            instance_ref=instance.get_ref(), repository_def=defs.get_repository_def()
        ) as context,
    ):
        sensor, ticks, used = defs.resolve_sensor_def("keep_up_to_date"), [], time.process_time()
        while True:
            started = time.perf_counter()
            asked = sensor.evaluate_tick(context)
            ticks.append(time.perf_counter() - started)
            if asked.skip_message != "Still looking through the sources.":
                break
        processor = time.process_time() - used
    if len(asked.run_requests) != RECITERS:
        raise SystemExit(f"The tick asked for {len(asked.run_requests)} runs: {asked.skip_message}")
    show(f"a survey of {RECITERS} reciters of {len(_OBJECTS):,} keys on S3", sum(ticks), "s")
    show("  of which on the processor", processor, "s")
    show("  its longest tick", max(ticks), "s", at_most=DAGSTERS_LIMIT / 2)


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Stub) as server, TemporaryDirectory() as folder:
        stub = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        stub.start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "not-a-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
            "TAHQIQ_CACHE": f"{folder}/cache",
            "TAHQIQ_CONFIG": f"{folder}/tahqiq.yaml",
        }
        tick(Path(folder, "tahqiq.yaml"))


if __name__ == "__main__":
    main()
