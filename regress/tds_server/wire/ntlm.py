"""The server's side of NTLMv2."""

import hmac
import struct
import time

from .encoding import utf16

SIGNATURE = b"NTLMSSP\0"
# Unicode, a target name that is a domain, NTLM, extended session security, and target information.
FLAGS = 0x00000001 | 0x00000004 | 0x00010000 | 0x00000200 | 0x00080000 | 0x00800000


def md4(data: bytes) -> bytes:
    """RFC 1320. OpenSSL 3, and so hashlib, no longer offers it."""
    data += b"\x80" + bytes((55 - len(data)) % 64) + struct.pack("<Q", len(data) * 8)
    rounds = [
        (0, range(16), (3, 7, 11, 19)),
        (0x5A827999, [i // 4 + i % 4 * 4 for i in range(16)], (3, 5, 9, 13)),
        (0x6ED9EBA1, [int(f"{i:04b}"[::-1], 2) for i in range(16)], (3, 9, 11, 15)),
    ]
    state = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476]
    for words in struct.iter_unpack("<16I", data):
        a, b, c, d = state
        for number, (constant, order, shifts) in enumerate(rounds):
            for step, index in enumerate(order):
                mixed = (b & c | ~b & d, b & c | b & d | c & d, b ^ c ^ d)[number]
                total, shift = (a + mixed + words[index] + constant) % 2**32, shifts[step % 4]
                a, b, c, d = d, (total << shift | total >> 32 - shift) % 2**32, b, c
        state = [(old + new) % 2**32 for old, new in zip(state, (a, b, c, d))]
    return struct.pack("<4I", *state)


def challenge(nonce: bytes, server_name: str) -> bytes:
    name = utf16(server_name)
    now = struct.pack("<Q", (int(time.time()) + 11_644_473_600) * 10**7)
    info = b"".join(
        struct.pack("<HH", kind, len(value)) + value
        for kind, value in ((2, name), (1, name), (7, now), (0, b""))
    )
    return (
        SIGNATURE
        + struct.pack("<IHHII", 2, len(name), len(name), 48, FLAGS)
        + nonce
        + bytes(8)
        + struct.pack("<HHI", len(info), len(info), 48 + len(name))
        + name
        + info
    )


class Answer:
    """The client's AUTHENTICATE message."""

    def __init__(self, message: bytes) -> None:
        def part(at: int) -> bytes:
            length, _, offset = struct.unpack_from("<HHI", message, at)
            return message[offset:offset + length]

        self._response = part(20)
        self.domain, self.user = part(28).decode("utf-16-le"), part(36).decode("utf-16-le")

    def proves(self, password: str, nonce: bytes) -> bool:
        key = hmac.digest(md4(utf16(password)), utf16(self.user.upper() + self.domain), "md5")
        return hmac.digest(key, nonce + self._response[16:], "md5") == self._response[:16]
