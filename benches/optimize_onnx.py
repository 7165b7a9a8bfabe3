"""Time ONNX Runtime on models as written, after onnxslim, and after egcanon's tensor rewrites.

    python benches/optimize_onnx.py [--cache DIR] [--only TEXT]... [--seconds S] [--prepare|--sweep]

Needs onnxslim, and for the published models torch, onnxscript, transformers and timm. ONNX Runtime
has all of its optimizations on, and one thread. The forms take turns, and each one's median counts.
Every form's outputs are checked against those of the model as written. `--sweep` makes the length
symbolic, gives no `sizes`, and takes CPU times at lengths from 1 up, so that a loss would show.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import optimize_models
from egcanon.passes.onnx import optimize

SWEEP = (1, 4, 16, 64, 512, 2048)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def slimmed(workload, cache):
    path = cache / f"{workload.name}-slim.onnx"
    if not path.exists():
        import onnxslim

        onnx.save(onnxslim.slim(workload.model(cache)), path)
    return onnx.load(path)


def medians(sessions, feeds, seconds, clock):
    times = {name: [] for name in sessions}
    deadline = time.perf_counter() + seconds
    while len(times["as written"]) < 5 or time.perf_counter() < deadline:
        for name, each in sessions.items():
            each.run(None, feeds)  # The other forms have pushed this one's weights out of cache.
            start = clock()
            each.run(None, feeds)
            times[name].append(clock() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def checked_medians(sessions, feeds, seconds, clock=time.perf_counter):
    expected = sessions["as written"].run(None, feeds)
    for name, each in sessions.items():
        for got, want in zip(each.run(None, feeds), expected, strict=True):
            tolerance = 1e-4 * np.abs(want).max()
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=name)
    return medians(sessions, feeds, seconds, clock)


def sweep(workload, cache, seconds):
    model = (workload.symbolic or workload.model)(cache)
    sessions = {"as written": session(model)}
    print(f"{workload.name}: {'changed' if optimize(model).changed else 'unchanged'}")
    sessions["egcanon"] = session(model)
    # The published models have at most 512 positions, and ResNet's length is its batch.
    lengths = SWEEP if workload.symbolic else SWEEP[: 3 if len(workload.sizes) == 1 else -1]
    for length in lengths:
        feeds = workload.feeds(model, length)
        times = checked_medians(sessions, feeds, seconds / len(lengths), time.process_time)
        gain = times["as written"] / times["egcanon"]
        print(f"  {length:<12}{times['egcanon'] * 1e3:10.3f} ms{gain:8.2f}×", flush=True)


def compare(workload, cache, seconds):
    model = workload.model(cache)
    sessions = {"as written": session(model), "onnxslim": session(slimmed(workload, cache))}
    if workload.by_hand:
        sessions["by hand"] = session(workload.by_hand())
    start = time.perf_counter()
    report = optimize(model, sizes=workload.sizes)
    pass_seconds = time.perf_counter() - start
    sessions["egcanon"] = session(model)

    times = checked_medians(sessions, workload.feeds(model), seconds)
    best_peer = min(times["as written"], times["onnxslim"])
    change = (
        f"{report.nodes_before} -> {report.nodes_after} nodes" if report.changed else "unchanged"
    )
    print(f"{workload.name}: {change}, in {pass_seconds:.2f} s")
    for name, median in times.items():
        print(f"  {name:<12}{median * 1e3:10.3f} ms{best_peer / median:8.2f}×", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", type=Path, help="keep the exported models in this folder")
    parser.add_argument("--only", action="append", help="run the workloads whose names hold this")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each workload")
    parser.add_argument("--prepare", action="store_true", help="only fill the cache")
    parser.add_argument("--sweep", action="store_true", help="time many lengths, without sizes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache = args.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for workload in optimize_models.WORKLOADS:
            if any(text in workload.name for text in args.only or [""]):
                if args.prepare:
                    slimmed(workload, cache)
                else:
                    (sweep if args.sweep else compare)(workload, cache, args.seconds)


if __name__ == "__main__":
    main()
