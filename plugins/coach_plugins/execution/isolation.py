"""What a worker does to itself, once: its own network, its own processor, a steady heap."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_CHILD_SUBREAPER = 36
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
#: M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. Left alone, glibc raises both after the first flood of
#: messages, and from then on keeps tens of megabytes that such floods have freed.
_HEAP_SETTINGS = {-3: 1 << 20, -1: 4 << 20}

_libc = ctypes.CDLL(None)
#: Keeps this process's claim alive.
_claims: list[socket.socket] = []


def isolate() -> None:
    # Claims are names in the network namespace, so they come before leaving it.
    _claim_processor()
    # A server's orphans come to us, and not to an init that may never reap them.
    _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _enter_network_namespace()
    for setting in _HEAP_SETTINGS.items():
        _libc.mallopt(*setting)


def release_free_memory() -> None:
    """By itself glibc returns only the top of its heap, which one live block can pin."""
    _libc.malloc_trim(0)


def _claim_processor() -> None:
    """Player and server never run at once, and a hand-off within one core is much cheaper."""
    for processor in sorted(os.sched_getaffinity(0), reverse=True):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0coverage-coach-processor-{processor}")
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            os.sched_setaffinity(0, {processor})
            return


def _enter_network_namespace() -> None:
    """Try it in a child first: some kernels grant a namespace and then no rights within it."""
    child = os.fork()
    if not child:
        with suppress(BaseException):
            _unshare()
            os._exit(0)
        os._exit(1)
    if os.waitpid(child, 0)[1] == 0:
        with suppress(_Refused):  # a process with threads gets no user namespace
            _unshare()


class _Refused(Exception):
    pass


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(_NEW_NETWORK):
        if _libc.unshare(_NEW_USER | _NEW_NETWORK):
            raise _Refused
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
