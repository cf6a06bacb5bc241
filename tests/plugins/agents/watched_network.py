"""Runs a command beside a listener that is not on loopback, and notes each connection to it.

    unshare --map-root-user --net python watched_network.py NOTES COMMAND...

The address is one set aside for examples, and exists only in that new namespace.
"""

import fcntl
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

ADDRESS, PORT = "192.0.2.1", 1883
SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1


def note_connections(listener, notes):
    while True:
        with listener.accept()[0] as connection, notes.open("a") as file:
            file.write(f"{connection.recv(16)}\n")


if __name__ == "__main__":
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "not a new namespace"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
        address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(ADDRESS))
        fcntl.ioctl(handle, SET_ADDRESS, address)
    watched = socket.create_server((ADDRESS, PORT)), Path(sys.argv[1])
    threading.Thread(target=note_connections, args=watched, daemon=True).start()
    with socket.create_connection((ADDRESS, PORT)) as control:
        control.sendall(b"control")
    sys.exit(subprocess.call(sys.argv[2:]))
