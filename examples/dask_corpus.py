"""Canonicalizes a folder of e-graphs on a Dask cluster, one task a file.

    python examples/dask_corpus.py FOLDER [--scheduler ADDRESS]

Without a scheduler it starts worker processes on this machine. Workers need egcanon installed but
no shared file system: the files' bytes travel out, and the results come back pickled.
"""

import argparse
import io
import sys
from pathlib import Path

from dask.distributed import Client, as_completed

import egcanon


def canonicalize_bytes(data):
    image = egcanon.read(io.BytesIO(data), collisions="merge")
    # Dask already runs one task a core.
    return egcanon.canonicalize(image, backend="cpu", threads=1)


def canonicalize_all(client, paths, in_flight=64):
    """Yields each path with its `Result`, or with the error that it caused, as they finish."""
    running, sources = as_completed(), {}

    def finish_one():
        future = next(running)
        path = sources.pop(future)
        try:
            return path, future.result()
        except egcanon.Error as error:
            return path, error

    for path in paths:
        future = client.submit(canonicalize_bytes, path.read_bytes(), pure=False)
        sources[future] = path
        running.add(future)
        if len(sources) >= in_flight:  # Keeps a large corpus out of the scheduler's memory.
            yield finish_one()
    while sources:
        yield finish_one()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
    parser.add_argument("--workers", type=int, help="how many local workers to start otherwise")
    args = parser.parse_args()
    local = {"n_workers": args.workers, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    failures = 0
    with Client(args.scheduler) if args.scheduler else Client(**local) as client:
        for path, result in canonicalize_all(client, sorted(args.folder.rglob("*.json"))):
            if isinstance(result, egcanon.Error):
                failures += 1
                print(f"{path}: {result}", file=sys.stderr)
            else:
                print(f"{path}: {len(result.row_map)} -> {result.image.num_rows} rows")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
