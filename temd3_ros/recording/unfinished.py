"""Reading an MCAP file whose writer never closed it. rosbags needs the footer, which such a file lacks."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6  # opcodes
_RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEADER = struct.Struct("<H4xQ8x")  # channel id, log time
_CHUNK_HEADER = struct.Struct("<28xI8x")  # the length of the compression's name, which must be 0


def is_unfinished(path: Path) -> bool:
    """Return whether `path` starts as an MCAP file does, but does not end as one."""
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - len(_MAGIC), len(_MAGIC)))
        return _MAGIC.startswith(start) and file.read() != _MAGIC


def read_complete_messages(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    """Yield the topic, type name, time (ns) and CDR data of each message that was written completely."""
    content = path.read_bytes().rstrip(b"\0")  # after a power loss, unwritten blocks read as zeros
    type_names: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    offset = len(_MAGIC)
    while (start := offset + _RECORD_HEADER.size) <= len(content):
        opcode, length = _RECORD_HEADER.unpack_from(content, offset)
        # A chunk's records follow its header, so even a truncated chunk can be read.
        offset = start + (_CHUNK_HEADER.size if opcode == _CHUNK else length)
        if offset > len(content):
            return
        record = content[start:offset]
        if opcode == _CHUNK and _CHUNK_HEADER.unpack(record)[0]:
            raise ValueError("it is compressed and was not closed")
        if opcode == _SCHEMA:
            type_names[struct.unpack_from("<H", record)[0]] = _read_string(record, 2)
        elif opcode == _CHANNEL:
            channel_id, schema_id = struct.unpack_from("<HH", record)
            channels[channel_id] = _read_string(record, 4), type_names[schema_id]
        elif opcode == _MESSAGE:
            channel_id, time = _MESSAGE_HEADER.unpack_from(record)
            yield *channels[channel_id], time, record[_MESSAGE_HEADER.size :]


def _read_string(record: bytes, offset: int) -> str:
    (length,) = struct.unpack_from("<I", record, offset)
    return record[offset + 4 : offset + 4 + length].decode()
