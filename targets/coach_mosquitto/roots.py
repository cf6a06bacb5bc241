"""Where analysis starts: function names by role. docs/diagnosis.md describes the roles."""

from collections.abc import Mapping, Sequence

ROOTS: Mapping[str, Sequence[str]] = {
    "read": (
        "net__read",
        "packet__read_byte",
        "packet__read_bytes",
        "packet__read_binary",
        "packet__read_string",
        "packet__read_uint16",
        "packet__read_uint32",
        "packet__read_varint",
    ),
    "dispatch": ("handle__packet",),
    "opening": ("handle__connect", "connect__on_authorised"),
    "config": ("config__read_file_core",),
    "restore": ("persist__restore",),
    "dial": ("bridge__new",),
}
