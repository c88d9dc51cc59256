"""The link's messages: two lengths, a JSON object, and bytes that go with it."""

import json
import struct
from typing import Any

from radar_fleet.errors import HostError

Message = dict[str, Any]

MESSAGE_LIMIT = 64 << 20
CHUNK = 512 << 10  # the most bytes that go with one message

_HEADER = struct.Struct("!II")


def encode(message: Message, blob: bytes = b"") -> bytes:
    text = json.dumps(message, separators=(",", ":")).encode()
    if len(text) > MESSAGE_LIMIT:
        cause = f"A message of {len(text):,} bytes is over the link's limit of {MESSAGE_LIMIT:,}."
        raise HostError(cause, "Shorten the project's `copy` list.")
    return _HEADER.pack(len(text), len(blob)) + text + blob


class Decoder:
    """Turns a byte stream, cut anywhere, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[Message, bytes]]:
        buffer = self._buffer
        buffer += data
        frames = []
        while len(buffer) >= _HEADER.size:
            text_size, blob_size = _HEADER.unpack_from(buffer)
            if text_size > MESSAGE_LIMIT or blob_size > CHUNK:
                raise _garbled(buffer)
            middle = _HEADER.size + text_size
            end = middle + blob_size
            if len(buffer) < end:
                break
            try:
                message = json.loads(buffer[_HEADER.size : middle])
            except (ValueError, RecursionError):
                message = None
            if not isinstance(message, dict):
                raise _garbled(buffer)
            frames.append((message, bytes(buffer[middle:end])))
            del buffer[:end]
        return frames


def _garbled(buffer: bytearray) -> HostError:
    cause = f"The link carried something that is no message: {bytes(buffer[:60])!r}."
    return HostError(cause, "See that the host's shell start-up leaves nothing printing behind.")
