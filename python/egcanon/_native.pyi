from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias, TypeVar, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, disjoint_base

__all__ = [
    "ClassId",
    "Download",
    "EGraph",
    "EgglogProgram",
    "Extractor",
    "Image",
    "JsonFile",
    "Match",
    "Outcome",
    "Reduced",
    "Rule",
    "RulesItems",
    "Session",
    "Strings",
    "Var",
    "__version__",
    "atom",
    "canonicalize",
    "colliding_rows",
    "compose_rewrites",
    "copy_bytes",
    "downloaded_image",
    "evaluate",
    "explain_classes",
    "extract_in_place",
    "first_type_mismatch",
    "fold_by_name",
    "format_terms",
    "gather",
    "graph_extractor",
    "id_column",
    "kernel_source",
    "parse",
    "read_json",
    "spelled_value",
    "union_pairs",
    "usable_cores",
    "wide_rows",
    "write_json",
]

__version__: str

_Report = TypeVar("_Report")

class ClassId(int):
    """The id of one of an `EGraph`'s classes.

    It is an `int`, but in a term or a pattern it means that class, where a plain `int` is a number.
    Text can't tell the two apart, so write a variable there, and not the id's digits.
    """

_Dag: TypeAlias = tuple[
    NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]
]
_Found: TypeAlias = tuple[NDArray[np.uint32], float, float, bool, _Dag, dict[int, Any]]

@final
class Extractor:
    def __new__(
        cls, image: Image, roots: Any, costs: Any, subsumed: NDArray[np.bool_] | None
    ) -> Self: ...
    @property
    def root_without_term(self) -> int | None: ...
    def extract(self, method: str, seconds: float | None) -> _Found: ...
    def measure(self, function: Callable[[Any], Any], node: Callable[..., Any]) -> _Found: ...
    def alternatives(self, count: int) -> _Found: ...
    def reduce(self, seconds: float | None) -> Reduced: ...
    def expand(self, reduced: Reduced, rows: Any) -> _Found: ...

def extract_in_place(
    graph: EGraph, roots: Any, costs: list[tuple[Any, float]], method: str, seconds: float | None
) -> tuple[NDArray[np.uint32], _Found]: ...
def graph_extractor(
    graph: EGraph, roots: Any, costs: list[tuple[Any, float]], pricing: tuple[Any, Any] | None
) -> tuple[NDArray[np.uint32], Extractor]: ...
def format_terms(
    labels: list[Any], ops: Any, child_offsets: Any, children: Any, roots: Any
) -> str: ...

@final
class Reduced:
    @property
    def is_solved(self) -> bool: ...
    def is_term(self, rows: Any) -> bool: ...
    def search(self, seconds: float | None) -> NDArray[np.uint32]: ...
    def columns(self) -> tuple[Any, ...]: ...

@final
class Image:
    def __new__(
        cls,
        ops: Any,
        child_offsets: Any,
        children: Any,
        eclasses: Any = None,
        commutative: Any = None,
        costs: Any = None,
        roots: Any = None,
    ) -> Self: ...
    def __eq__(self, other: object, /) -> bool: ...
    __hash__: ClassVar[None]  # type: ignore[assignment]
    @property
    def ops(self) -> NDArray[np.uint32]: ...
    @property
    def child_offsets(self) -> NDArray[np.uint32]: ...
    @property
    def children(self) -> NDArray[np.uint32]: ...
    @property
    def eclasses(self) -> NDArray[np.uint32]: ...
    @property
    def commutative(self) -> NDArray[np.uint32]: ...
    @property
    def roots(self) -> NDArray[np.uint32]: ...
    @property
    def costs(self) -> NDArray[np.float64] | None: ...
    @property
    def num_rows(self) -> int: ...
    @property
    def num_classes(self) -> int: ...
    @property
    def dense_children(self) -> NDArray[np.uint32]: ...
    @property
    def dense_eclasses(self) -> NDArray[np.uint32]: ...
    @property
    def dense_ids(self) -> NDArray[np.uint32] | None: ...
    @property
    def is_numbered_by_row(self) -> bool: ...
    @property
    def dense_bound(self) -> int: ...
    def dense_unions(self, unions: Any) -> NDArray[np.uint32]: ...

@disjoint_base
class EGraph:
    def __new__(cls, *_args: Any, **_keywords: Any) -> Self: ...
    @property
    def num_rows(self) -> int:
        """The rows that no rebuild has dropped."""
    @property
    def num_classes(self) -> int:
        """The classes that aren't known to be equal."""
    def add(self, op: Hashable, *children: int, cost: float = 1.0) -> ClassId:
        """The `ClassId` of the row `op(*children)`, which is added if it is new.

        `children` are class ids. An old row keeps the lesser cost. Pending unions are rebuilt
        first, so that no equal row is missed.
        """
    def add_term(self, term: Any, /, **classes: int) -> ClassId:
        """The `ClassId` of a term, whose rows are added if they are new. They cost 1.

        A term is a tuple `(op, *children)`, or anything else for a leaf, so a leaf whose operator
        is a tuple is written `(op,)`. A `ClassId` in it means that class, and so does a `Var` that
        a keyword binds. A subterm that is one object is visited once, and depth has no limit.

        A string that is the whole term is text, which `parse` describes. Inside a tuple it is an
        operator, so `("1",)` is the string's leaf.
        """
    def lookup(self, term: Any, /, **classes: int) -> ClassId | None:
        """The class of a term as `add_term` takes it, or None if the graph lacks it."""
    def subsume(self, term: Any, /, **classes: int) -> None:
        """Subsumes a term's top row: it stays, but never matches and is never extracted.

        The term is as `add_term` takes it, and must be in the graph.
        """
    def union(self, a: int, b: int, reason: str | None = None) -> bool:
        """Makes two classes one, and says whether they were two. What follows needs `rebuild`.

        With `explain=True`, explanations give `reason` for it.
        """
    def union_many(self, pairs: ArrayLike) -> int:
        """Applies k x 2 unions, and returns how many classes merged. Bad input applies none."""
    def rebuild(self) -> int:
        """Merges all that follows from the unions so far, and returns how many classes that was."""
    @overload
    def find(self, ids: int | np.integer[Any]) -> ClassId:
        """The least id known to equal a class id, or each in an array."""
    @overload
    def find(self, ids: ArrayLike) -> NDArray[np.uint32]: ...
    def classes(self) -> NDArray[np.uint32]:
        """Rebuilds, and gives an ascending array of each class's least id."""
    def nodes(self, c: int) -> list[tuple[Any, tuple[ClassId, ...]]]:
        """Rebuilds, and gives an `(op, children)` pair for each row of a class."""
    def constant(self, c: int) -> Any:
        """Rebuilds, and gives the number that a class holds as a leaf, or None."""
    def data(self, c: int) -> Any:
        """Rebuilds, and gives the analysis's value for a class, or None if there is none."""
    def _open(
        self, setup: tuple[Any, ...], commutative: Iterable[Any], image: Image | None, subsumed: Any
    ) -> None: ...
    def _restore(self, setup: tuple[Any, ...], stored: tuple[Any, ...]) -> None: ...
    def _save(self) -> tuple[Any, ...]: ...
    def _explain(self, left: Any, right: Any, classes: dict[str, int]) -> Any: ...
    def _save_log(self) -> tuple[list[int], list[str], NDArray[np.uint32]]: ...
    def _restore_log(self, start: Image, rule_names: list[str], words: Any) -> None: ...
    def _copy_from(self, original: EGraph) -> None: ...
    def _add_many(
        self, ops: Any, child_offsets: Any, children: Any, costs: Any
    ) -> NDArray[np.uint32]: ...
    def _find_many(self, ids: Any, name: str = "ids") -> NDArray[np.uint32]: ...
    def _match(
        self, pattern: Any, root: int | None
    ) -> tuple[tuple[str, ...], NDArray[np.uint32]]: ...
    def _saturate(
        self,
        rules: list[Rule],
        limits: tuple[Any, ...],
        until: Any,
        on_iteration: Any,
        report: Callable[..., _Report],
    ) -> _Report: ...
    def _to_image(
        self, roots: Any
    ) -> tuple[Image, NDArray[np.uint32], NDArray[np.bool_] | None, dict[int, Any]]: ...

@final
class Var:
    """A variable of a pattern: `Var("a")`, or `Var("?a")`, is what text writes as `?a`."""

    def __new__(cls, name: str) -> Self: ...
    @property
    def name(self) -> str:
        """The name, with no question mark."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __getnewargs__(self) -> tuple[str]: ...

@final
class Rule:
    """A rewrite rule: each class that holds the pattern `lhs` is made equal to `rhs`.

    `lhs` matches by operator and arity, in every order of a commutative operator's children. A
    repeated variable is one class, and a bare variable matches every class. With its premises it
    has at most 1,000 operators, and a commutative one in them at most 8 children.

    `rhs` is a pattern, or a function from a `Match` to a pattern or None. Its rows are added only
    when the rule fires.

    `name` is what reports, errors and explanations call the rule. By default it is the rule's text.

    `when` is an expression that must be true, or a function from a `Match` to a bool. A match that
    is turned down is offered again when the answer may have changed.

    `where` lists more `(variable, pattern)` premises: that variable's class must hold that pattern.
    The variable may be new, which joins separate terms.

    `let` maps new variables to expressions. In `rhs`, each stands for the leaf of its value.

    With `subsume`, the top row of the left side never matches again, and is never extracted.

    An expression is text or tuples. It runs without Python, and `Explanation.check` replays it.

    | In an expression | Is |
    | --- | --- |
    | `?a` | The constant of its class |
    | `+ - * // % ** << >> & \\| ^ == != < <= > >= and or not min max abs` | Python's |
    | `/` | Exact between ints and fractions, and otherwise Python's |
    | `(constant? ?a)`, `(same? ?a ?b)` | Whether it has a constant; whether they are one class |
    | `(data ?a)` | The analysis's value |
    | `(name x ...)` | A function from `EGraph(functions={name: function})` |

    It has no value if it needs a missing constant, meets an `ArithmeticError`, or gets None from a
    function. The match is then turned down.
    """

    def __new__(
        cls,
        lhs: Any,
        rhs: Any,
        *,
        name: str | None = None,
        when: Callable[[Match], object] | str | tuple[Any, ...] | Var | None = None,
        where: Iterable[tuple[str | Var, Any]] = (),
        let: Mapping[str, Any] | Mapping[Var, Any] | None = None,
        subsume: bool = False,
    ) -> Self: ...
    @property
    def lhs(self) -> Any:
        """The left side, as it was given."""
    @property
    def rhs(self) -> Any:
        """The right side, as it was given."""
    @property
    def name(self) -> str:
        """What reports call the rule. Rules of one name are counted together."""
    @property
    def when(self) -> Callable[[Match], object] | str | tuple[Any, ...] | Var | None:
        """The guard as it was given, or None."""
    @property
    def let(self) -> dict[str | Var, Any]:
        """The expression for each new variable, as a dict."""
    @property
    def subsume(self) -> bool:
        """Whether the rule subsumes the top row of what it matches."""
    @property
    def where(self) -> tuple[tuple[str | Var, Any], ...]:
        """The `(variable, pattern)` premises, as a tuple."""
    def __getnewargs_ex__(self) -> tuple[tuple[Any, Any], dict[str, Any]]: ...

@final
class Match:
    """One match of a rule, as a guard or a right side that is a function gets it.

    `match["a"]` is the `ClassId` that `?a` stands for. Here and in the methods, a variable is
    written `"a"`, `"?a"` or `Var("a")`.
    """

    @property
    def graph(self) -> Any:
        """The graph, which the function may read and change, but not saturate."""
    @property
    def root(self) -> ClassId:
        """The class that holds the left side."""
    def __getitem__(self, variable: str | Var, /) -> ClassId: ...
    def __contains__(self, variable: str | Var, /) -> bool: ...
    def constant(self, variable: str | Var) -> Any:
        """The number that a variable's class holds, or None."""
    def data(self, variable: str | Var) -> Any:
        """The analysis's value for a variable's class, or None."""

def atom(op: Any) -> str: ...
def spelled_value(text: str) -> Any: ...
def evaluate(
    expression: Any,
    constants: dict[str, Any],
    same: Callable[[str, str], bool],
    functions: dict[str, Callable[..., Any]],
) -> Any: ...
def fold_by_name(name: str, operands: Sequence[Any]) -> Any: ...
def parse(text: str) -> Any:
    """The nested tuples that S-expression text stands for.

    | Text | Is |
    | --- | --- |
    | `(f x y)`, `(f)` | `("f", "x", "y")`, `"f"` |
    | `?a` | `Var("a")` |
    | `7`, `1/3`, `-2.5`, `1e9`, `inf`, `nan`, `True` | An int, a `Fraction`, a float, a bool |
    | `"a b"`, `"7"` | A string, with JSON's escapes |
    | Any other atom, such as `+` | A string |
    | From `;` to the end of the line | A comment |
    """

@final
class Outcome:
    @property
    def backend(self) -> str: ...
    @property
    def converged(self) -> bool: ...
    @property
    def handoff_round(self) -> int | None: ...
    @property
    def bytes_read(self) -> int: ...
    @property
    def bytes_full(self) -> int: ...
    @property
    def rounds(self) -> NDArray[np.uint32]: ...
    @property
    def signatures(self) -> NDArray[np.uint32] | None: ...
    @property
    def image(self) -> Image | None: ...
    @property
    def rewrites(self) -> NDArray[np.uint32] | None: ...
    @property
    def row_map(self) -> NDArray[np.uint32] | None: ...

@final
class Session:
    def __new__(cls, image: Image, unions: Any, threads: int | None) -> Self: ...
    @property
    def converged(self) -> bool: ...
    @property
    def num_rounds(self) -> int: ...
    def last_round(self) -> tuple[int, int, int, float]: ...
    def advance(self, limit: int | None) -> None: ...
    def read(self, mode: str) -> Outcome: ...
    def reset(self) -> None: ...
    def load(self, image: Image, unions: Any) -> bool: ...
    def buffers(self) -> list[tuple[str, int, int]]: ...

def canonicalize(
    image: Image,
    unions: Any,
    synchronous: bool,
    max_rounds: int | None,
    mode: str,
    threads: int | None,
) -> Outcome: ...
def id_column(name: str, source: Any) -> NDArray[np.uint32]: ...
def kernel_source() -> str: ...
def first_type_mismatch(
    unions: NDArray[np.uint32], typed: NDArray[np.uint32]
) -> tuple[int, list[int]] | None: ...
def union_pairs(unions: Any, image: Image | None = None) -> NDArray[np.uint32]: ...

@final
class Download:
    def __new__(cls, len: int, is_costs: bool) -> Self: ...
    def append(self, piece: NDArray[np.uint8]) -> None: ...
    def take(self) -> NDArray[np.uint32]: ...

def compose_rewrites(
    earlier: NDArray[np.uint32], later: NDArray[np.uint32], rows: int
) -> NDArray[np.uint32]: ...
def copy_bytes(target: NDArray[np.uint8], source: NDArray[np.uint8]) -> None: ...
def downloaded_image(
    ids: list[Download],
    costs: Download | None,
    commutative: NDArray[np.uint32],
    num_classes: int,
    validate: bool,
) -> Image: ...
def gather(values: NDArray[np.uint32], indices: NDArray[np.uint32]) -> NDArray[np.uint32]: ...
def usable_cores() -> int: ...
def wide_rows(image: Image, narrow: int, least: int) -> tuple[int, NDArray[np.uint32]]: ...

@final
class Strings:
    def __new__(cls, strings: Iterable[str]) -> Self: ...
    @staticmethod
    def from_parts(text: NDArray[np.uint8], ends: NDArray[np.uint64]) -> Strings: ...
    def parts(self) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]: ...
    def __len__(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def get(self, index: int) -> str: ...
    def slice(self, start: int, stop: int) -> list[str]: ...
    def take(self, indices: NDArray[np.uint32]) -> Strings: ...
    def find(self, string: str) -> int | None: ...
    def spellings(self) -> NDArray[np.bool_]: ...
    def first_repeat(self) -> int | None: ...

@final
class RulesItems:
    def __new__(cls, contents: bytes) -> Self: ...
    @property
    def rules(self) -> list[tuple[str, str, str, str | None, tuple[int, int]]]: ...
    @property
    def terms(self) -> list[str]: ...
    @property
    def iterations(self) -> int | None: ...
    @property
    def commutative(self) -> list[str]: ...
    @property
    def folds(self) -> list[str]: ...
    @property
    def costs(self) -> list[tuple[str, float]]: ...

@final
class EgglogProgram:
    def __new__(cls, threads: int | None) -> Self: ...
    def set_files(self, directory: str, *, is_confined: bool) -> None: ...
    def add_function(
        self, name: str, inputs: list[str], output: str, function: Callable[..., Any]
    ) -> None: ...
    def run(
        self,
        text: str,
        *,
        file: str | None = None,
        time_limit: float | None = None,
        max_rows: int | None = None,
        progress: Callable[[int, int, str], object] | None = None,
    ) -> str: ...
    def evaluate(self, text: str) -> Any: ...
    def sizes(self) -> list[tuple[str, int]]: ...
    def report(self) -> list[tuple[str, int, str, int, float]]: ...
    def table(self, name: str) -> list[tuple[str, NDArray[Any] | list[Any]]]: ...
    def insert(
        self, name: str, columns: list[NDArray[Any] | list[Any]]
    ) -> NDArray[np.uint32] | None: ...
    def export(self, roots: Iterable[str]) -> JsonFile: ...
    def extractor(self, roots: Iterable[str]) -> tuple[NDArray[np.uint32], Extractor]: ...

@final
class JsonFile:
    @property
    def image(self) -> Image: ...
    @property
    def op_names(self) -> Strings: ...
    @property
    def is_spelling(self) -> NDArray[np.bool_]: ...
    @property
    def class_names(self) -> Strings: ...
    @property
    def node_names(self) -> Strings: ...
    @property
    def subsumed(self) -> NDArray[np.bool_]: ...
    @property
    def entries(self) -> Strings: ...
    @property
    def entry_of_class(self) -> NDArray[np.uint32]: ...
    @property
    def unused_class_data(self) -> str: ...
    @property
    def dropped_roots(self) -> Strings: ...
    @property
    def collisions(self) -> tuple[int, int, int] | None: ...

def explain_classes(image: Image, unions: Any, a: int, b: int) -> dict[str, Any] | None: ...
def read_json(chunks: Iterable[bytes], collisions: str) -> JsonFile: ...
def write_json(image: Image, labels: Any, write: Callable[[bytes], object]) -> None: ...
def colliding_rows(image: Image) -> NDArray[np.bool_] | None: ...
