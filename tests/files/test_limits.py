import gzip
import io
import subprocess
import sys

import numpy as np
import pytest

import egcanon
from egcanon._files import source
from files.samples import loaded, saved


def nested(depth):
    return '{"nodes": {}, "extra": ' + "[" * depth + "]" * depth + "}"


def test_nesting(tmp_path):
    assert loaded(tmp_path, nested(1000)).num_rows == 0
    for depth in (1001, 1_000_000):
        with pytest.raises(egcanon.InputError, match=r"column 1024: .*limit, 1000 levels"):
            loaded(tmp_path, nested(depth))


def test_a_gzip_bomb_is_refused_at_the_real_limit(tmp_path):
    bomb = gzip.compress(b'{"nodes": {}') + gzip.compress(b" " * (8 << 20)) * 100
    with pytest.raises(egcanon.InputError, match="past the limit of 536,870,912 bytes"):
        loaded(tmp_path, bomb)


def test_an_npz_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MIN_CHECKED_BYTES", 1 << 20)
    np.savez_compressed(tmp_path / "a.npz", egcanon_version=1, ops=np.zeros(1 << 20, np.uint32))
    with pytest.raises(egcanon.InputError, match="past the limit"):
        egcanon.read(tmp_path / "a.npz")


class Endless(io.RawIOBase):
    def __init__(self, byte):
        self.byte, self.reads = byte, 0

    def read(self, size):
        self.reads += 1
        return self.byte * size


def test_an_endless_stream(monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 20 << 20)
    with pytest.raises(egcanon.InputError, match="past the limit"):
        egcanon.read(Endless(b" "))
    zeros = Endless(b"\0")
    with pytest.raises(egcanon.InputError, match="line 1, column 1: this isn't an e-graph"):
        egcanon.read(zeros)
    assert zeros.reads == 1


UNDER_RISING_CAPS = """
import resource, sys
import egcanon
from egcanon import read  # NumPy loads here, before any cap.

def mapped():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[0]) * resource.getpagesize()

def failures(job):
    for room in range(1, 400, 2):
        resource.setrlimit(resource.RLIMIT_AS, (mapped() + (room << 20), resource.RLIM_INFINITY))
        try:
            job()
            return room // 2
        except egcanon.OutOfMemoryError as error:
            assert "memory" in str(error) and path in str(error)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    raise AssertionError("no cap was enough")

path = sys.argv[1]
reads = failures(lambda: read(path, collisions="separate"))
image = egcanon.read(path, collisions="separate")
print(reads, failures(lambda: image.write(path)), egcanon.read(path) == image)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.npz"])
def test_running_out_of_memory_anywhere_is_a_clear_error(tmp_path, name):
    rows = range(150_000)
    nodes = (f'"n{i}":{{"op":"é{i // 3}","eclass":"c{i}","children":["n{i // 2}"]}}' for i in rows)
    path = saved(tmp_path, '{"nodes":{' + ",".join(nodes) + "}}", name)
    egcanon.read(path, collisions="merge").write(path)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_RISING_CAPS, path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    failed_reads, _, is_intact = done.stdout.split()
    assert int(failed_reads) >= 3 and is_intact == "True"
