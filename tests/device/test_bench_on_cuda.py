from egcanon import bench, cuda
from egcanon.bench import _measure


def test_cuda_is_measured_with_and_without_replay(cupy, monkeypatch):
    replays = set()

    def spy(*arguments, backend, **options):
        if backend == "cuda" and "readback" in options:
            replays.add(cuda.settings().graph_replay)
        return canonicalize(*arguments, backend=backend, **options)

    canonicalize = _measure.canonicalize
    monkeypatch.setattr(_measure, "canonicalize", spy)
    monkeypatch.setattr(_measure, "_bandwidth", lambda *_: 1e11)
    work = bench.family("cyclic", 200)
    report = bench.measure(work, schedules=["synchronous"], threads=[1], warmups=0, repeats=1)

    assert replays == {True, False}
    assert not report.skipped
    assert "sm_" in report.machine["gpu"]
    [case] = report.cases
    expected = [("cpu", None), ("cuda", True), ("cuda", False)]
    assert [(each.variant.backend, each.variant.graph_replay) for each in case.phases] == expected
    assert len(case.runs) == 3 * 3
    assert "cuda, synchronous, no replay" in str(report)
