"""A machine that lacks a tool skips its checks and says why, but CI never does."""

import sys

import pytest

from device.harness import simulator, tools


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_only_ci_fails(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="no libtsan") as ended:
        tools.unavailable("no libtsan")
    assert ended.type is outcome.Exception


def test_the_probe_says_what_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "no-such-compiler" in simulator.obstacle("thread", tmp_path)
    monkeypatch.setenv("CXX", f"'{sys.executable}' -c 'raise SystemExit(\"cannot find -ltsan\")'")
    assert simulator.obstacle("thread", tmp_path) == "cannot find -ltsan"
