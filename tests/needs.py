"""What a test does when it needs something that a clone lacks."""

import os

import pytest


def skip_or_fail(reason):
    """Skips the test, unless `TAHQIQ_TEST_ALL` is set, as `.ci/run` sets it."""
    (pytest.fail if os.environ.get("TAHQIQ_TEST_ALL") else pytest.skip)(reason)
