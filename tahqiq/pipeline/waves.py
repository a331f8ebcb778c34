"""Reads a recording that is heard outside any stage, and so has not been verified."""

from tahqiq.audio.decode import decode
from tahqiq.audio.limits import check_size
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.store import Entry, Store
from tahqiq.store.reading import unreadable_as_bad_input


def read_wave(store: Store, file: Entry, seconds: float | None = None) -> Wave:
    """Returns its sound, or the first `seconds`. Any fault of the file is a `BadInputError`."""
    check_size(file.size)
    with unreadable_as_bad_input(file.path):
        data = store.read(file.path)
    return decode(data, SAMPLE_RATE, seconds).wave
