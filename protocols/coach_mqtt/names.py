"""The small pools of names that generated messages draw on.

Small pools make independent random choices collide, which is what builds state in a broker. A
broker's adapter writes its access and password files from them. The first entry is the usual one.
"""

CLIENT_IDS: tuple[str, ...] = ("c1", "c2", "c3")

CREDENTIALS: tuple[tuple[str, str], ...] = (("alice", "secret"), ("bob", "hunter2"))

AUTH_METHODS: tuple[str, ...] = ("SCRAM-SHA-1", "GS2-KRB5")

TOPICS: tuple[str, ...] = (
    "a/b",
    "a",
    "a/b/c",
    "a/c",
    "x/y",
    "/a",
    "a/",
    "a//b",
    "/",
    "client/c1",
    "user/alice",
    "$SYS/broker/uptime",
    "$other/a",
)

FILTERS: tuple[str, ...] = (
    "a/b",
    "a/#",
    "a/+",
    "#",
    "+/b",
    "+",
    "+/+",
    "a",
    "a/+/c",
    "a/b/#",
    "+/#",
    "x/y",
    "/a",
    "/+",
    "/#",
    "a/",
    "a//b",
    "client/c1",
    "user/alice",
    "$SYS/#",
    "$SYS/broker/uptime",
    "$other/#",
    "$share/g/a/b",
    "$share/g/#",
    "$share/h/a/+",
)
