"""The command, the UI, workers and loaders all reach a bucket with the user's AWS settings."""

import math
import os
from contextlib import ExitStack

import dagster as dg
import pytest

from tahqiq.config import load_config
from tahqiq.core.errors import ConfigError, TransientError
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq_dagster.resources.project import ProjectResource
from tests.s3 import KEY, SECRET, client
from tests.store.places import on


@pytest.fixture(params=["asset", "project", "loader"])
def store(request, place, tmp_path):
    path = tmp_path / "tahqiq.yaml"
    path.write_text(f"output: {place.root}/out\nsources: [{{name: a, kind: reciters, path: a}}]")
    if request.param == "asset":
        with dg.build_resources({"project": ProjectResource(config_path=str(path))}) as resources:
            yield resources.project.store
    else:
        yield Project(load_config(str(path))).store if request.param == "project" else Store()


def attempts(place, store):
    place.proxy.fail("absent", status=503, times=math.inf)
    with pytest.raises(TransientError):
        store.read(f"{place.root}/absent")
    return len(place.proxy.gets("absent"))


@on("s3")
@pytest.mark.parametrize(("setting", "expected"), [(None, 6), ("2", 2), ("8", 8)])
def test_a_request_is_tried_as_often_as_the_user_says(place, store, monkeypatch, setting, expected):
    if setting:
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", setting)
    assert attempts(place, store) == expected


@on("s3")
def test_a_profile_gives_the_keys_endpoint_and_retries(place, store, monkeypatch, tmp_path):
    (tmp_path / "aws").write_text(
        f"[profile lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
        f"endpoint_url = {place.proxy.url}\nmax_attempts = 4\nretry_mode = adaptive\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    config = store._backend(place.root)._client.meta
    assert (config.endpoint_url, config.config.retries["mode"]) == (place.proxy.url, "adaptive")
    assert attempts(place, store) == 4


@on("s3")
@pytest.mark.parametrize("setting", ["many", "0"])
def test_a_senseless_number_of_attempts_is_a_wrong_setting(place, monkeypatch, setting):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", setting)
    with pytest.raises(ConfigError, match="AWS_MAX_ATTEMPTS"):
        Store().list(place.root)


@on("s3")
def test_all_the_connections_of_a_stage_are_kept_for_its_next_requests(place, store):
    location, at_once = place.put("file", b"data"), 2 * REQUESTS_AT_ONCE
    place.proxy.reset()
    for _ in range(2):
        with ExitStack() as held:
            streams = [held.enter_context(store.open(location)) for _ in range(at_once)]
            assert {stream.read() for stream in streams} == {b"data"}
    assert len({request.connection for request in place.proxy.requests}) == at_once


@on("s3")  # SeaweedFS sends no checksum with an object.
@pytest.mark.parametrize("size", [10, 600_000])
def test_a_file_garbled_on_its_way_is_neither_returned_nor_cached(place, size):
    data, store = os.urandom(size), Store()
    location = place.put("the-file", data)
    for read in (store.read, store.open_whole):
        place.proxy.garble("the-file")
        with pytest.raises(TransientError, match="the-file was damaged on its way"):
            read(location)
    with store.open_whole(location) as stream:
        assert stream.read() == data
    assert store.read(location, 2, 5) == data[2:7]


@on("s3")
@pytest.mark.parametrize(("setting", "has_checksum"), [(None, True), ("when_required", False)])
def test_writes_carry_a_checksum_unless_the_user_says(place, monkeypatch, setting, has_checksum):
    if setting:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", setting)
    Store().write(f"{place.root}/file", b"data")
    found = client().get_object(Bucket=place.root.removeprefix("s3://"), Key="file")
    assert ("ChecksumCRC32" in found) == has_checksum
