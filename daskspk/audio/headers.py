"""What a file's header says about its size. Decoders read most half-copied files with no error."""

import re
from typing import IO, Literal

# For each kind of file: where its chunks start, the bytes of a size, their order, and the name of
# the chunk that holds the samples.
CHUNKED: dict[bytes, tuple[int, int, Literal["little", "big"], bytes]] = {
    b"RIFF": (12, 4, "little", b"data"),
    b"RIFX": (12, 4, "big", b"data"),
    b"FORM": (12, 4, "big", b"SSND"),
    b"caff": (8, 8, "big", b"data"),
}
MAX_CHUNKS = 100
LONGEST_OGG_PAGE = 65_307
MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def read_at(raw: IO[bytes], start: int, count: int) -> bytes:
    """It leaves the file where it was, since a decoder may be reading it."""
    before = raw.tell()
    raw.seek(start)
    content = raw.read(count)
    raw.seek(before)
    return content


def spare_bytes(raw: IO[bytes], head: bytes, size: int) -> int:
    """Negative if the file was cut short; positive if samples go on past their stated end."""
    magic, promised = head[:4], 0
    if magic in CHUNKED:
        return _chunked(raw, head, size)
    if magic in (b"RF64", b"BW64"):
        promised = _known(head[28:36], "little")
    elif magic == b"riff":  # Wave64
        promised = _known(head[16:24], "little")
    elif magic == b".snd":
        promised = _known(head[8:12], "big")
    elif magic == b"NIST" and b"shorten" not in head:
        fields = sphere_fields(raw, head)
        count = fields.get("sample_count", 0) * fields.get("sample_n_bytes", 1)
        # Some corpora count the samples of both channels.
        if fields["size"] + count != size:
            promised = fields["size"] + count * fields.get("channel_count", 1)
    elif magic == b"OggS":  # phones and browsers leave out the last page's flag, so see if it ends
        tail = read_at(raw, max(0, size - LONGEST_OGG_PAGE), LONGEST_OGG_PAGE)
        page = tail[tail.rfind(b"OggS\0") :].ljust(27, b"\1")
        promised = size - len(page) + 27 + page[26] + sum(page[27 : 27 + page[26]])
    elif magic == b"\x1a\x45\xdf\xa3" and (rest := head.partition(MATROSKA_SEGMENT)[2]):
        width = 9 - rest[0].bit_length()  # the first set bit ends the prefix; all ones is unknown
        promised = (int.from_bytes(rest[:width]) + 1) % 2 ** (7 * width)
    elif magic == b"\x30\x26\xb2\x75":  # Windows Media
        promised = _known(head.partition(ASF_PROPERTIES)[2][24:32], "little")
    return min(0, size - promised)


def _chunked(raw: IO[bytes], head: bytes, size: int) -> int:
    start, width, order, name = CHUNKED[head[:4]]
    whole = _known(head[4:8], order) + 8 if width == 4 else 0
    if whole == size:
        return 0
    for _ in range(MAX_CHUNKS):
        if start >= size:  # no chunk of samples, as in an AVI
            return min(0, size - whole)
        chunk, start = read_at(raw, start, 4 + width), start + 4 + width
        length = _known(chunk[4:], order)
        if chunk[:4] == name:
            # Some writers give the size of the file for that of its samples.
            if length > size + 8 or not length:
                return min(0, size - length)
            spare, after = size - start - length, read_at(raw, start + length + length % 2, 8)
            is_chunk = re.match(rb"[\w ]{4}", after) and int.from_bytes(after[4:], order) <= spare
            tagged = is_chunk or after[:3] in (b"ID3", b"TAG") or whole > start + length + 1
            return 0 if tagged or spare < 1024 or head[8:12] != b"WAVE" else spare
        start += length + length % 2 * (width == 4)
    return 0


def _known(field: bytes, order: Literal["little", "big"]) -> int:
    """A size, or zero for what stands for "unknown" in a pipe: nearly half the field, or all."""
    value, top = int.from_bytes(field, order), 256 ** len(field)
    return 0 if min(abs(value - top // 2), top - value) <= top >> 8 else value


def sphere_fields(raw: IO[bytes], head: bytes) -> dict[str, int]:
    """The numbers in a NIST SPHERE header, and its own `size`."""
    size = int(found[1]) if (found := re.match(rb"NIST_1A\s+(\d{1,6})\s", head)) else 1024
    text = read_at(raw, 0, size).partition(b"end_head")[0]
    numbers = re.findall(rb"(?m)^(\w+) +-[ir] +0*([1-9]\d{0,8})\b", text)
    return {name.decode(): int(value) for name, value in numbers} | {"size": size}


def mp3_frames(raw: IO[bytes], first_frame: int) -> int:
    """How many an MP3 says it has, in a frame before its first one of audio; or zero."""
    before = read_at(raw, max(0, first_frame - 1500), min(first_frame, 1500))
    found = re.search(rb"(?s)(?:(?:Xing|Info)\0\0\0[\1\3\7\x0f]|VBRI\0.{9})(.{4})", before)
    return _known(found[1], "big") if found else 0
