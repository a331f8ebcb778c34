"""Decodes WAV, AIFF, FLAC, Ogg and MP3 frames with libsndfile."""

import io
from typing import Literal

import soundfile

from tahqiq.audio.ffmpeg import has_gaps, open_ffmpeg
from tahqiq.audio.limits import check_length
from tahqiq.audio.quiet import QUIET
from tahqiq.audio.stream import BLOCK_SAMPLES, HEADER_MISMATCH, Blocks, Stream, cut_short, damaged

MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"fLaC", b"OggS", b"caff", b".snd", b"NIST")

_UNKNOWN_LENGTH = 2**62
_PLACEHOLDER_SIZE = 0x7F000000
"""From here up, a chunk's size is what a program writes when it cannot seek back."""
_CHUNKED: dict[bytes, tuple[bytes, Literal["little", "big"]]] = {
    b"RIFF": (b"data", "little"),
    b"RF64": (b"data", "little"),
    b"RIFX": (b"data", "big"),
    b"FORM": (b"SSND", "big"),
}
_RF64_DATA_SIZE = slice(28, 36)
_MAX_CHUNKS = 10_000
_OGG_HEADER_SIZE = 27
_OGG_FIRST_PAGE = b"OggS\x00\x02"
_LENGTH_SLACK_SECONDS = 0.25


class _UnseekableFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Says no, or soundfile would seek after each read and garble an MP3's next frames."""
        return False


def open_container(data: bytes) -> Stream:
    if data.startswith(b"OggS") and _ends_inside_page(data):
        raise damaged("The file is cut short: it ends in the middle of an Ogg page")
    if data.startswith(b"AVI ", 8) and len(data) < _riff_size(data) < _PLACEHOLDER_SIZE:
        raise damaged(f"The file is cut short: it has {len(data):,} of {_riff_size(data):,} bytes")
    flags = _check_sound_chunk(data)
    file = _open(data)
    if file is not None and _reaches_the_end(file, data):
        stream = _stream(file, file.frames, is_exact=file.format == "FLAC")
    else:
        stream = open_ffmpeg(data)
    stream.flags.update(flags)
    return stream


def open_frames(body: bytes, samples: int | None = None) -> Stream:
    """Opens MP3 frames that hold `samples`, or else as many as their Xing header gives."""
    file = _open(body)
    if file is None:
        raise damaged("The MP3 holds no frame that can be decoded")
    return _stream(file, file.frames if samples is None else samples, is_exact=False)


def plain_length(data: bytes) -> int:
    """Returns the most samples that a program gets if it hands the file to libsndfile as it is."""
    file = _open(data)
    if file is None:
        return 0
    with file:
        return int(file.frames) if file.frames < _UNKNOWN_LENGTH else 0


class _ForgivingBytes(io.BytesIO):
    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Refuses a seek before the start without raising, which a C callback would print."""
        return -1 if whence == io.SEEK_SET and offset < 0 else super().seek(offset, whence)


def _open(data: bytes) -> _UnseekableFile | None:
    try:
        with QUIET:
            return _UnseekableFile(_ForgivingBytes(data))
    except soundfile.LibsndfileError:
        return None


def _reaches_the_end(file: _UnseekableFile, data: bytes) -> bool:
    """Tells if libsndfile reads it all, unlike Ogg with chains or gaps, and MP3 in a WAV."""
    is_broken_up = file.format == "OGG" and (data.count(_OGG_FIRST_PAGE) > 1 or has_gaps(data))
    is_guessed = file.subtype.startswith("MPEG")
    return 0 < file.frames < _UNKNOWN_LENGTH and not (is_broken_up or is_guessed)


def _stream(file: _UnseekableFile, samples: int, *, is_exact: bool) -> Stream:
    rate, channels = file.samplerate, file.channels
    check_length(samples, rate, channels)

    def blocks() -> Blocks:
        done = 0
        with file:
            while done < samples:
                wanted = min(samples - done, BLOCK_SAMPLES // channels)
                try:
                    with QUIET:
                        block = file.read(wanted, dtype="float32", always_2d=True)
                except soundfile.LibsndfileError as error:
                    raise damaged(
                        f"The {file.format} file is cut short or corrupt: "
                        f"it cannot be decoded to the end of its {samples / rate:.2f} s"
                    ) from error
                if not len(block):
                    break
                done += len(block)
                yield block
        if samples - done > (0 if is_exact else _LENGTH_SLACK_SECONDS * rate):
            raise cut_short(done / rate, samples / rate)

    return Stream(sample_rate=rate, channels=channels, blocks=blocks())


def _check_sound_chunk(data: bytes) -> set[str]:
    """Refuses a cut WAV or AIFF, which libsndfile reads without a word, and returns flags."""
    if data[:4] not in _CHUNKED:
        return set()
    name, order = _CHUNKED[data[:4]]
    position = 12
    for _ in range(_MAX_CHUNKS):
        size = int.from_bytes(data[position + 4 : position + 8], order)
        held = len(data) - position - 8
        if held < 0:
            break
        if data.startswith(name, position):
            if data.startswith(b"RF64"):
                size = int.from_bytes(data[_RF64_DATA_SIZE], "little")
            if size >= _PLACEHOLDER_SIZE:
                return {HEADER_MISMATCH}
            if not held and not size:
                raise damaged("The file has a header but no samples")
            # Some programs write the whole file's size here, which is only a header too many.
            if size - held > position + 8:
                raise damaged(
                    f"The file is cut short: it holds {held:,} of the {size:,} bytes of sound "
                    "that its header gives"
                )
            return {HEADER_MISMATCH} if size > held or not size else set()
        position += 8 + size + size % 2
    return set()


def _riff_size(data: bytes) -> int:
    return int.from_bytes(data[4:8], "little")


def _ends_inside_page(data: bytes) -> bool:
    table = data.rfind(b"OggS\x00") + _OGG_HEADER_SIZE
    if table > len(data):
        return True
    body = table + data[table - 1]
    return body + sum(data[table:body]) > len(data)
