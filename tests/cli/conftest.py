import tarfile
from pathlib import Path

import pytest

from coach_mosquitto.source import pinned_release

#: In each file, the text before which a planted call goes.
CALLS = {
    "src/handle_connect.c": (
        "return connect__on_authorised(",
        "{ void planted_on_connect(struct mosquitto *); planted_on_connect(context); }\n",
    ),
    "src/handle_publish.c": (
        "/* Check for topic access */",
        "{ void planted_on_publish(struct mosquitto_msg_store *); planted_on_publish(msg); }\n",
    ),
    "src/handle_subscribe.c": (
        "allowed = true;",
        "{ void planted_on_subscribe(const char *); planted_on_subscribe(sub); }\n",
    ),
    "lib/handle_ping.c": (
        "return send__pingresp(",
        "{ void planted_on_ping(void); planted_on_ping(); }\n",
    ),
    "src/conf.c": (
        '}else if(!strcmp(token, "pid_file")){',
        '}else if(!strcmp(token, "planted_level")){\nextern int planted_option;\n'
        'if(conf__parse_int(&token, "planted_level", &planted_option, saveptr)) return 1;\n',
    ),
}


def unpack(folder):
    with tarfile.open(pinned_release()) as archive:
        archive.extractall(folder, filter="data")
    (root,) = folder.iterdir()
    return root


@pytest.fixture
def source_copy(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def planted_source(tmp_path_factory):
    """The broker with the guards of planted.c, which become the start of src/signals.c."""
    root = unpack(tmp_path_factory.mktemp("planted"))
    for name, (anchor, call) in CALLS.items():
        before, found, after = (root / name).read_text().rpartition(anchor)
        assert found, name
        (root / name).write_text(before + call + anchor + after)
    host = root / "src" / "signals.c"
    guards = Path(__file__).with_name("planted.c").read_text()
    host.write_text('#include "config.h"\n' + guards + host.read_text())
    return root
