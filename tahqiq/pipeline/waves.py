"""Reads a recording that is heard outside any stage, and so has not been verified."""

from tahqiq.audio.decode import decode
from tahqiq.audio.limits import check_size
from tahqiq.core.errors import BadInputError
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.store import Entry, Store
from tahqiq.store.reading import is_unreadable, why_unreadable


def read_wave(store: Store, file: Entry, seconds: float | None = None) -> Wave:
    """Returns its sound, or the first `seconds`. Any fault of the file is a `BadInputError`."""
    check_size(file.size)
    try:
        data = store.read(file.path)
    except OSError as error:
        if not is_unreadable(error):
            raise
        raise BadInputError(why_unreadable(file.path, error)) from error
    return decode(data, SAMPLE_RATE, seconds).wave
