"""Finds where tags lie in a file, so that no decoder ever sees one."""

import re

_ID3V1_SIZE = 128
_ID3V1_EXTENSION_SIZE = 227
_ID3V2_EDGE_SIZE = 10
_APE_FOOTER_SIZE = 32
_ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04][^\xff].[\x00-\x7f]{4}", re.DOTALL)
_ID3V2_FOOTER = re.compile(rb"3DI\x04[^\xff].[\x00-\x7f]{4}", re.DOTALL)
_PADDING = re.compile(rb"\x00*")
_LYRICS_FOOTER = re.compile(rb"(\d{6})LYRICS200")
_MAX_TAGS_IN_A_ROW = 1000


def skip_tags(data: bytes, start: int) -> int:
    """Returns the first position from `start` on that lies in no tag."""
    for _ in range(_MAX_TAGS_IN_A_ROW):
        size = _size_of_tag_from(data, start)
        if not size or start + size > len(data):
            break
        start += size
        if padding := _PADDING.match(data, start):
            # An MP4 opens with the length of its first box, whose first bytes are zeros too.
            start = start if data.startswith(b"ftyp", start + 4) else padding.end()
    return start


def end_before_tags(data: bytes) -> int:
    """Returns where the tags that close the file begin."""
    end = len(data)
    for _ in range(_MAX_TAGS_IN_A_ROW):
        size = _size_of_tag_until(data, end)
        if not 0 < size <= end:
            break
        end -= size
    return end


def _size_of_tag_from(data: bytes, start: int) -> int:
    if _ID3V2_HEADER.match(data, start):
        return _id3v2_size(data, start)
    if data.startswith(b"APETAGEX", start):
        return _APE_FOOTER_SIZE + int.from_bytes(data[start + 12 : start + 16], "little")
    return _ID3V1_SIZE if data.startswith(b"TAG", start) else 0


def _size_of_tag_until(data: bytes, end: int) -> int:
    def opens_with(magic: bytes, size: int) -> bool:
        return size <= end and data.startswith(magic, end - size)

    if opens_with(b"APETAGEX", _APE_FOOTER_SIZE):
        has_header = data[end - 9] & 0x80
        size = int.from_bytes(data[end - 20 : end - 16], "little")
        return size + (_APE_FOOTER_SIZE if has_header else 0)
    if opens_with(b"TAG", _ID3V1_SIZE):
        return _ID3V1_SIZE
    if opens_with(b"TAG+", _ID3V1_EXTENSION_SIZE):
        return _ID3V1_EXTENSION_SIZE
    if footer := _ID3V2_FOOTER.fullmatch(data, max(end - _ID3V2_EDGE_SIZE, 0), end):
        return _id3v2_size(data, footer.start())
    if lyrics := _LYRICS_FOOTER.fullmatch(data, max(end - 15, 0), end):
        return int(lyrics[1]) + len(lyrics[0])
    return 0


def _id3v2_size(data: bytes, edge: int) -> int:
    """Reads a tag's size, which its header and footer state alike in seven bits to a byte."""
    size = 0
    for byte in data[edge + 6 : edge + _ID3V2_EDGE_SIZE]:
        size = size << 7 | byte
    has_footer = data[edge + 5] & 0x10
    return size + _ID3V2_EDGE_SIZE * (2 if has_footer else 1)
