import json

import pytest

import egcanon
from egcanon import bench
from egcanon._files import pictures
from egcanon.bench import _measure, _timing

QUICK = {"backends": ["cpu"], "warmups": 0, "repeats": 1}


def example():
    ops, offsets = [0, 0, 1, 1, 2, 2], [0, 0, 0, 2, 4, 6, 8]
    return egcanon.Image(ops, offsets, [10, 10, 10, 20, 30, 30, 30, 40], [10, 20, 30, 40, 50, 60])


def test_timing_statistics():
    timing = bench.Timing((0.003, 0.0015, 0.002, 0.001, 9))
    assert (timing.median, timing.spread) == (0.002, pytest.approx(0.375))
    assert str(timing) == "2.00 ms ±38%"


def test_warmups_are_run_and_left_out():
    clock = iter(range(100))
    first, second = _timing.repeat(lambda: [next(clock), next(clock)], warmups=2, repeats=3)
    assert (first.samples, second.samples) == ((4, 6, 8), (5, 7, 9))


def test_every_combination_is_measured():
    work = bench.family("twin", 2000)
    [case] = bench.measure(work, backends=["cpu"], threads=[2, 1], repeats=3).cases
    keys = {(run.variant.schedule, run.variant.threads, run.readback) for run in case.runs}
    assert len(keys) == len(case.runs) == 2 * 2 * 3
    result = egcanon.canonicalize(work.to_image(), work.unions)
    assert (case.rows, case.rows_after) == (2000, result.image.num_rows)
    read = {"none": 0, "signatures": 4 * 2000, "full": result.readback.bytes_read}
    columns = work.ops.nbytes + work.child_offsets.nbytes + work.children.nbytes
    for run in case.runs:
        assert len(run.time.samples) == 3
        assert run.bytes_read == read[run.readback]
        assert run.bytes_read + run.bytes_avoided == read["full"]
        assert run.floor_seconds == pytest.approx((columns + run.bytes_read) / 1e11, rel=0.01)
    [phases] = case.phases
    assert list(phases.reads) == list(read)


def test_the_options_reach_the_engine(monkeypatch):
    calls = []

    def spy(*arguments, **options):
        calls.append(options)
        return egcanon.canonicalize(*arguments, **options)

    monkeypatch.setattr(_measure, "canonicalize", spy)
    options = {"schedules": "fastest", "threads": [3], "readbacks": "none"}
    bench.measure(example(), backends="cpu", warmups=2, repeats=4, **options)
    expected = {"backend": "cpu", "schedule": "fastest", "threads": 3, "readback": "none"}
    assert calls.count(expected) == 2 + 4 + 1


def test_json_holds_every_round():
    report = bench.measure(example(), schedules=["synchronous"], **QUICK)
    [case] = json.loads(json.dumps(report.to_dict(), allow_nan=False))["cases"]
    [rounds] = case["rounds"]
    assert rounds["merges"] == rounds["pairs"] == [1, 1, 1, 0]
    assert len(rounds["seconds"]) == len(rounds["rows_examined"]) == 4
    assert {run["num_rounds"] for run in case["runs"]} == {4}


def test_tables_fold_many_rounds_and_lose_none():
    report = bench.measure(bench.family("chain", 5000), schedules=["synchronous"], **QUICK)
    lines = str(report).partition("round (cpu")[2].split("\n\n")[0].splitlines()[1:]
    assert len(lines) == 13
    assert lines[-1].startswith("1,001 to 2,500")
    assert sum(int(line.split()[-1].replace(",", "")) for line in lines) == 2499


@pytest.mark.parametrize("mode", ["none", "signatures", "full"])
def test_a_variant_that_disagrees_is_an_error(monkeypatch, mode):
    def forgetful(image, unions, **options):
        return egcanon.canonicalize(image, unions[options["threads"] - 1 :], **options)

    monkeypatch.setattr(_measure, "canonicalize", forgetful)
    with pytest.raises(egcanon.Error, match=r"chain: cpu, fastest, 2 threads .* disagrees"):
        bench.measure(bench.family("chain", 50), threads=[1, 2], readbacks=[mode], **QUICK)


def test_equal_counts_are_not_enough_to_agree(monkeypatch):
    def crossed(image, unions, **options):
        return egcanon.canonicalize(image, [[0, options["threads"]]], **options)

    monkeypatch.setattr(_measure, "canonicalize", crossed)
    leaves = egcanon.Image([0, 1, 2], [0, 0, 0, 0], [])
    with pytest.raises(egcanon.Error, match="about rewrites"):
        bench.measure(leaves, threads=[2], **QUICK)


def test_a_backend_that_cannot_run_is_skipped_unless_asked_for(monkeypatch):
    def no_gpu(*arguments, backend, **options):
        if backend == "cuda":
            raise egcanon.BackendError("no device")
        return egcanon.canonicalize(*arguments, backend=backend, **options)

    monkeypatch.setattr(_measure, "canonicalize", no_gpu)
    report = bench.measure(example(), repeats=1)
    assert report.skipped == {"cuda": "no device"}
    assert "Not measured: cuda. no device" in str(report)
    with pytest.raises(egcanon.BackendError, match="no device"):
        bench.measure(example(), backends=["cuda"])


def test_a_workload_keeps_what_decides_the_result():
    image = egcanon.Image(
        [0, 1, 2, 2], [0, 0, 0, 2, 4], [0, 1, 1, 0], commutative=[2], costs=[1, 2, 4, 3]
    )
    assert bench.Workload.of(image).to_image() == image


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 0}, "repeats must be at least 1, not 0"),
        ({"warmups": -1}, "warmups must be at least 0"),
        ({"threads": [0]}, "threads must be at least 1"),
        ({"threads": []}, "threads is empty"),
        ({"backends": ["auto"]}, "backends must be one or more of cpu, cuda"),
        ({"schedules": []}, "schedules must be"),
        ({"readbacks": ["all"]}, "readbacks must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(egcanon.InputError, match=message):
        bench.measure(example(), **options)


@pytest.mark.parametrize("unions", [[[10, -1]], [[10, 2**32 + 20]], [[10, 11]], [[10.5, 20]], [10]])
def test_bad_unions(unions):
    with pytest.raises(egcanon.InputError, match="unions"):
        bench.measure(bench.Workload.of(example(), unions), **QUICK)


def test_plot_of_odd_cases(tmp_path):
    pytest.importorskip("matplotlib")
    empty = bench.Workload.of(egcanon.Image([], [0], []), name="$\\bad{$\x1b")
    report = bench.measure([empty, bench.family("chain", 5000)], **QUICK)
    assert "\x1b" not in str(report)
    report.plot(tmp_path / "plot.svg")
    picture = (tmp_path / "plot.svg").read_text()
    assert all(text in picture for text in ("chain", "rows examined", "floor", "20.0 kB read"))


def test_plot_keeps_a_long_file_name_and_shows_the_floors(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    file_name = "a_long_name_" * 5 + ".json"
    work = bench.family("chain", 500)
    work = bench.Workload.of(work.to_image(), work.unions, name="folder/" * 20 + file_name)
    figures = []
    monkeypatch.setattr(pictures, "save", lambda figure, _: figures.append(figure))
    bench.measure([work], **QUICK).plot(tmp_path / "plot.png")
    rounds, times = figures[0].axes
    assert rounds.get_title("left") == f"…/{file_name}"
    (floors,) = (line.get_xydata() for line in times.lines if line.get_label() == "floor")
    across = times.transAxes.inverted().transform(times.transData.transform(floors))[:, 0]
    assert len(across) == 3 and across.min() > 0.01
