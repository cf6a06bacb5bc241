import json
import shutil
import sys

import pytest

from coach_amqtt import Amqtt
from coverage_coach import CoachError, Option
from coverage_coach.composition import Composition


@pytest.fixture(scope="module")
def amqtt():
    return Composition("amqtt").subject(source=None, build_arguments=())


def test_dotted_names_nest_and_a_plugins_path_stays_whole():
    options = [
        Option("a", "1"),
        Option("a.b", "true"),
        Option("a.c", "127.0.0.1:1"),
        Option("plugins.some.module.First"),
        Option("plugins.some.module.Second.acl.user", '["t/#"]'),
    ]
    (file,) = Amqtt().config_files(options)
    assert json.loads(file.data) == {
        "a": {"b": True, "c": "127.0.0.1:1"},
        "plugins": {"some.module.First": {}, "some.module.Second": {"acl": {"user": ["t/#"]}}},
    }


def test_a_copy_of_the_package_is_the_same_source_until_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    installed, checkout = Amqtt().build(None, ()), tmp_path / "checkout"
    shutil.copytree(installed.source_root, checkout)
    (checkout / "setup.py").write_text("")
    assert Amqtt().build(checkout, ()) == Amqtt().build(checkout / "amqtt", ()) == installed
    (checkout / "amqtt/errors.py").write_text("")
    assert Amqtt().build(checkout, ()).source_id != installed.source_id


@pytest.mark.parametrize("missing", ["amqtt", "coverage"])
def test_a_missing_library_names_the_extra(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(CoachError, match=rf"{missing} is not installed.*coverage-coach\[amqtt\]"):
        Amqtt().build(None, ())


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(CoachError, match="is not amqtt's source"):
        Amqtt().build(tmp_path, ())
    with pytest.raises(CoachError, match="takes no build arguments"):
        Amqtt().build(None, ["A=1"])
