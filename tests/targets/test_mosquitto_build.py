import hashlib
import subprocess

import pytest

from coach_mosquitto import source
from coach_mosquitto.build import build_broker
from coach_plugins.gcc import compiled_units
from coverage_coach import CoachError


@pytest.fixture(scope="module")
def build():
    return build_broker(None, ())


@pytest.fixture
def unpacked(tmp_path):
    command = ["tar", "xf", source.pinned_release(), "-C", tmp_path, "--strip-components=1"]
    subprocess.run(command, check=True)
    return tmp_path


def test_both_variants_are_the_pinned_release(build, tmp_path):
    for command in (build.plain, build.search):
        done = subprocess.run([*command, "-h"], capture_output=True, env={"GCOV_PREFIX": tmp_path})
        assert b"mosquitto version 2.0.21" in done.stdout
    assert build.forkable
    assert all(unit.dump.is_file() and unit.object.is_file() for unit in compiled_units(build))


def test_a_used_folder_is_the_same_source_as_its_tarball(build, unpacked):
    (unpacked / "src/conf.o").write_bytes(b"stale")
    (unpacked / "src/mosquitto").write_bytes(b"\x7fELF stale")
    assert build_broker(unpacked, ()) == build


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#error broken", r"mosquitto.c:1:2: error: #error broken .*plain\.log"),
        ("#include <openssl/absent.h>", "install the package libssl-dev"),
    ],
)
def test_a_broken_tree_gives_the_first_error(unpacked, monkeypatch, text, message):
    monkeypatch.setenv("COACH_CACHE", str(unpacked / "cache"))
    (unpacked / "src/mosquitto.c").write_text(text)
    with pytest.raises(CoachError, match=message):
        build_broker(unpacked, ())


def test_another_program_is_refused(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) {}")
    with pytest.raises(CoachError, match="is not mosquitto's source"):
        build_broker(tmp_path, ())


class TestDownload:
    @pytest.fixture(autouse=True)
    def places(self, tmp_path, monkeypatch):
        self.mirror = tmp_path / "private-mirror" / source._DEBIAN_PATH.format(source.RELEASE)
        self.upstream = tmp_path / "upstream"
        self.mirror.parent.mkdir(parents=True)
        self.mirror.write_bytes(b"debian")
        self.upstream.write_bytes(b"upstream")
        monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(
            source, "_debian_mirror", lambda: f"{tmp_path.as_uri()}/private-mirror/"
        )
        monkeypatch.setattr(source, "_UPSTREAM_URL", self.upstream.as_uri())
        monkeypatch.setitem(
            source._DEBIAN_SHA256, source.RELEASE, hashlib.sha256(b"debian").hexdigest()
        )
        monkeypatch.setitem(
            source._UPSTREAM_SHA256, source.RELEASE, hashlib.sha256(b"upstream").hexdigest()
        )

    def test_the_mirror_comes_first_and_is_asked_once(self):
        assert source.pinned_release().read_bytes() == b"debian"
        self.mirror.unlink()
        assert source.pinned_release().read_bytes() == b"debian"

    def test_upstream_serves_where_there_is_no_mirror(self, monkeypatch):
        monkeypatch.setattr(source, "_debian_mirror", lambda: None)
        assert source.pinned_release().read_bytes() == b"upstream"

    def test_upstream_serves_when_the_mirror_has_dropped_the_release(self):
        self.mirror.unlink()
        assert source.pinned_release().read_bytes() == b"upstream"

    def test_each_place_has_its_own_hash_and_a_failure_is_not_cached(self):
        self.mirror.write_bytes(b"upstream")
        self.upstream.unlink()
        with pytest.raises(CoachError, match=r"wrong checksum.*No such file.*--source") as failure:
            source.pinned_release()
        assert "private-mirror" not in str(failure.value)
        self.mirror.write_bytes(b"debian")
        assert source.pinned_release().read_bytes() == b"debian"
