"""Marks that run a test on several kinds of place."""

import pytest

_SEAWEED = pytest.param("seaweed", marks=pytest.mark.services)


def on(*kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


everywhere = on("local", "hub", "s3", _SEAWEED)
where_writable = on("local", "s3", _SEAWEED)
where_remote = on("hub", "s3", _SEAWEED)
on_buckets = on("s3", _SEAWEED)
