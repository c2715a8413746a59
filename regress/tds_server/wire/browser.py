"""The SQL Server Browser, which tells a client the port of a named instance."""

import socket
import struct

PORT = 1434
LIST_ALL, FIND_ONE = (b"\x02", b"\x03"), b"\x04"


def answer_forever(
    endpoint: socket.socket, instance: str, port: int, server_name: str, version: str
) -> None:
    text = (
        f"ServerName;{server_name};InstanceName;{instance};IsClustered;No;"
        f"Version;{version};tcp;{port};;"
    )
    response = struct.pack("<BH", 5, len(text)) + text.encode()
    while True:
        request, sender = endpoint.recvfrom(1024)
        if (
            request in LIST_ALL
            or request.rstrip(b"\0").lower() == FIND_ONE + instance.lower().encode()
        ):
            endpoint.sendto(response, sender)
