import functools
import importlib.util
import itertools
import textwrap

import pytest

from egcanon import Error, InputError, coupling

CHAINS = ["self.buffers.children", "self.buffers.ops"]
BOTH = "use(self.buffers.children, self.buffers.ops)"


@pytest.fixture
def define(tmp_path):
    numbers = itertools.count()

    def define(body, header="def f(self):"):
        path = tmp_path / f"sample{next(numbers)}.py"
        path.write_text(f"{header}\n{textwrap.indent(body, '    ')}\n")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.f

    return define


@pytest.mark.parametrize(
    "body",
    [
        f"if self.graphed:\n    {BOTH}",
        f"if graphed:\n    {BOTH}",
        f"if self.config.graphed and ready:\n    {BOTH}",
        f"if self.graphed is not None:\n    {BOTH}",
        f"if self.graphed():\n    {BOTH}",
        f"flag = self.graphed\nif flag:\n    {BOTH}",
        f"for _ in range(2):\n    with lock:\n        if self.graphed:\n            {BOTH}",
        f"if eager:\n    pass\nelif self.graphed:\n    {BOTH}",
        "if self.graphed:\n    self.buffers.children[:] = 0\n    self.buffers.ops.fill(0)",
        "b = self.buffers\nif self.graphed:\n    use(b.children, b.ops)",
        "if self.graphed:\n    renamed = self.buffers\n    use(renamed.children, renamed.ops)",
        "a, b = self.buffers.children, self.buffers.ops\nif self.graphed:\n    a += b",
        "b: object = self.buffers\nc = b\nif self.graphed:\n    use(c.children, b.ops)",
    ],
)
def test_a_branch_that_touches_every_buffer_passes(define, body):
    function = define(body)
    coupling.check([function], CHAINS, guard="graphed")
    with pytest.raises(coupling.CouplingError, match=r"self\.buffers\.costs"):
        coupling.check([function], [*CHAINS, "self.buffers.costs"], guard="graphed")


@pytest.mark.parametrize(
    "rest",
    [
        "else:\n    use(self.buffers.ops)",
        "elif other:\n    use(self.buffers.ops)",
        "elif self.graphed and other:\n    use(self.buffers.ops)",
        "use(self.buffers.ops)",
        "    use(self.buffers.ops_backup, other.buffers.ops, self.ops)",
        "    use('self.buffers.ops')  # self.buffers.ops",
        "    b = self.buffers\n    b = other\n    use(b.ops)",
        "    b = self.buffers\n    for b in others:\n        use(b.ops)",
    ],
)
def test_only_the_branch_s_own_body_counts(define, rest):
    function = define(f"if self.graphed:\n    use(self.buffers.children)\n{rest}")
    with pytest.raises(coupling.CouplingError, match=r"f doesn't touch self.buffers.ops under"):
        coupling.check([function], CHAINS, guard="graphed")


def test_an_alias_made_in_another_branch_is_not_trusted(define):
    body = "if x:\n    b = self.buffers\nelse:\n    b = spare\nif self.graphed:\n    use(b.ops)"
    with pytest.raises(coupling.CouplingError, match="doesn't touch"):
        coupling.check([define(body)], ["self.buffers.ops"], guard="graphed")


@pytest.mark.parametrize(
    "test", ["True", "not self.graphed", "self.graphed or x", "self.graphed is None", "ungraphed"]
)
def test_a_removed_or_inverted_guard_fails(define, test):
    with pytest.raises(coupling.CouplingError, match="no branch guarded by graphed"):
        coupling.check([define(f"if {test}:\n    {BOTH}")], CHAINS, guard="graphed")


def test_with_no_guard_the_whole_body_counts(define):
    body = "if x:\n    use(this.buffers.ops)\nelse:\n    use(this.buffers.children)"
    coupling.check([define(body, "def f(this):")], CHAINS)
    with pytest.raises(coupling.CouplingError, match="children"):
        coupling.check([define("use(self.buffers.ops)")], CHAINS)


def wrapped(function):
    return functools.wraps(function)(lambda *args: function(*args))


class Base:
    @wrapped
    def refill(self):
        return self.buffers.children, self.buffers.ops


class Derived(Base):
    def capture(self):
        return self.buffers.children


def test_a_removed_override_fails():
    coupling.check([(Base, "refill")], CHAINS)
    coupling.check([Base().refill], CHAINS)
    with pytest.raises(coupling.CouplingError, match=r"Derived\.refill is not defined"):
        coupling.check([(Derived, "refill")], CHAINS)
    with pytest.raises(coupling.CouplingError, match="override been removed"):
        coupling.check([Base.refill, Derived.refill], CHAINS)


def test_every_fault_is_named():
    with pytest.raises(Error, match=r"(?s)capture doesn't touch self.buffers.ops.*Derived.gone"):
        coupling.check([Base.refill, Derived.capture, (Derived, "gone")], CHAINS)


def test_checks_that_mean_nothing_are_refused():
    unreadable = {}
    exec("def f(self): pass", unreadable)
    for functions, chains in [
        ([], CHAINS),
        ([Base.refill], []),
        ([Base.refill], ["self.buffers[0]"]),
        ([unreadable["f"]], CHAINS),
    ]:
        with pytest.raises(InputError):
            coupling.check(functions, chains)
    with pytest.raises(TypeError):
        coupling.check([Base.refill], "self.buffers.ops")
    with pytest.raises(TypeError):
        coupling.check([len], CHAINS)
