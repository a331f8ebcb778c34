"""A stored project is all that one release wrote in a bucket. Its archive is never edited."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.s3 import client

BUCKETS = {"53f6559": "released-project", "e6a911d": "released-e6a911d"}
SPLITS = ("train", "valid", "test")
LISTS = (*SPLITS, "rejected")


def only_with(release):
    """Runs a test on one release's project, where by default it runs on each."""
    return pytest.mark.parametrize("stored", [release], indirect=True)


@dataclass(frozen=True)
class StoredProject:
    release: str
    folder: Path
    """The archive is unpacked here, and tests only read it."""

    @property
    def home(self):
        return f"s3://{BUCKETS[self.release]}"

    @property
    def datasets(self):
        return sorted(path.name for path in self.folder.glob("out/manifests/*"))

    @property
    def speech_datasets(self):
        return sorted(path.parent.name for path in self.folder.glob("out/manifests/*/tokens.txt"))

    def rows(self, dataset, *lists):
        files = (self.folder / f"out/manifests/{dataset}/{name}.jsonl" for name in lists)
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def put_back(self, port, without=()):
        """Makes the bucket hold what the release left there, but for files that fit `without`."""
        server, bucket = client(port), BUCKETS[self.release]
        server.create_bucket(Bucket=bucket)
        wanted = {
            path.relative_to(self.folder).as_posix(): path.read_bytes()
            for path in self.folder.rglob("*")
            if path.is_file() and not any(map(path.match, without))
        }
        pages = server.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        present = {one["Key"]: one["ETag"] for page in pages for one in page.get("Contents", ())}
        for key in present.keys() - wanted.keys():
            server.delete_object(Bucket=bucket, Key=key)
        for key, data in wanted.items():
            if present.get(key) != f'"{hashlib.md5(data).hexdigest()}"':
                server.put_object(Bucket=bucket, Key=key, Body=data)
