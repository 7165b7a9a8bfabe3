"""Writing through a read-only array, as `ufunc.at` and PyTorch can, changes no later answer."""

import ctypes
import pickle

import numpy as np

import egcanon
import egcanon.bench

IMAGE_COLUMNS = "ops", "child_offsets", "children", "eclasses", "commutative", "costs", "roots"


def sample(costs=(1, 2, 3, 4)):
    return egcanon.Image(
        [0, 1, 2, 2], [0, 0, 0, 2, 4], [0, 1, 1, 1], commutative=[2], costs=costs, roots=[3]
    )


def overwrite(array):
    assert not array.flags.writeable and array.size
    ctypes.memset(array.ctypes.data, 0x7F, array.itemsize)


def answers(image):
    graph = egcanon.EGraph.from_image(image)
    found = [egcanon.extract(image), graph.extract([3], costs={0: 5})]
    return [
        hash(image),
        pickle.dumps(image),
        image.to_dot(),
        graph.to_image(),
        egcanon.canonicalize(image, [(0, 1)]).image,
        egcanon.explain(image, [(0, 1)], 2, 3).check([]),
        [(each.term(), each.dag_cost) for each in found],
    ]


def test_an_image_outlasts_writes_to_its_columns():
    for costs in (None, (1, 2, 3, 4)):
        image = sample(costs)
        for name in IMAGE_COLUMNS:
            overwrite(getattr(image, name))
        overwrite(egcanon.extract(image).roots)
        overwrite(egcanon.bench.Workload.of(image).child_offsets)
        assert answers(image) == answers(sample(costs))
    assert sample(None).costs.tolist() == [1, 1, 1, 1]


def test_a_result_outlasts_writes_to_its_columns():
    result = egcanon.canonicalize(sample(), [(0, 1)])
    for array in (result.rewrites, result.row_map, result.signatures, result.rounds.merges):
        overwrite(array)
    overwrite(result.image.eclasses)
    clean = egcanon.canonicalize(sample(), [(0, 1)])
    assert result.find([0, 1, 2, 3]).tolist() == [0, 0, 2, 2] and result.total_merges == 1
    assert result.to_dot() == clean.to_dot()
    assert np.array_equal(pickle.loads(pickle.dumps(result)).row_map, clean.row_map)


def test_a_column_is_copied_only_once():
    image = sample()
    assert np.shares_memory(image.children, image.children)
