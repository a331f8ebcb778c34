"""A model hears on while its caller is busy, but only so far."""

import threading
from itertools import count

import pytest

from tahqiq.core.parallel import read_ahead


def test_values_are_made_ahead_in_order_and_no_further():
    made, is_ahead = [], threading.Event()

    def values():
        for number in count():
            made.append(number)
            if number == 3:
                is_ahead.set()
            yield number

    reader = read_ahead(values(), 3)
    assert next(reader) == 0
    assert is_ahead.wait(60)
    reader.close()
    assert made == [0, 1, 2, 3]
    assert [*read_ahead(iter(range(9)), 3)] == [*range(9)]


def test_a_failure_reaches_the_reader_after_the_values_before_it():
    reader = read_ahead((1 / number for number in (1, 2, 0, 4)), 8)
    assert (next(reader), next(reader)) == (1, 0.5)
    with pytest.raises(ZeroDivisionError):
        next(reader)
