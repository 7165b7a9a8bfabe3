"""Random terms, rules and settings, over few enough operators that they meet."""

from egcanon import Rule, Var
from saturation.naive import Spec, split

# One name at several arities, and a number as an operator with children.
OPERATORS = [("f", 1), ("f", 2), ("f", 2), ("g", 1), ("g", 3), ("+", 2), ("+", 2), ("+", 3)]
RARE_OPERATORS = [("h", 5), (1, 1), ("+", 1)]
LEAVES = ["x", "y", "z", "f", 0, 1, 2]
VARIABLES = [Var(name) for name in "abcde"]

FOLD = {"+": lambda *values: sum(values) % 5, "g": lambda *values: max(values) or None}


class SmallestSize:
    def make(self, op, children):
        return 1 + sum(children)

    def merge(self, a, b):
        return min(a, b)


class Leaves:
    def make(self, op, children):
        return frozenset().union(*children) if children else frozenset([op])

    def merge(self, a, b):
        return a | b


def settings(rng):
    return {
        "commutative": rng.choice([[], [], ["+"], ["+", "g"], ["+", "f", "h"]]),
        "fold": rng.choice([None, None, FOLD]),
        "analysis": rng.choice([None, SmallestSize(), Leaves()]),
    }


def term(rng, depth, leaves=LEAVES, *, at_top=False):
    if depth == 0 or (not at_top and rng.random() < 0.3):
        return rng.choice(leaves)
    op, arity = rng.choice(OPERATORS if rng.random() < 0.93 else RARE_OPERATORS)
    return (op, *(term(rng, depth - 1, leaves) for _ in range(arity)))


def subterms(whole):
    return [whole, *(part for child in split(whole)[1] for part in subterms(child))]


def variables(*patterns):
    found = (part for pattern in patterns for part in subterms(pattern))
    return list(dict.fromkeys(part for part in found if isinstance(part, Var)))


def generalized(rng, whole, keep, depth, names):
    """A pattern in the shape of a term. Equal subterms get one variable, and so do some others."""
    op, children = split(whole)
    if not children and rng.random() < keep:
        return op
    if depth == 0 or not children:
        fresh = VARIABLES[len(names) % len(VARIABLES)]
        return names.setdefault(whole, fresh if rng.random() < 0.8 else rng.choice(VARIABLES))
    return (op, *(generalized(rng, child, keep, rng.randrange(depth), names) for child in children))


def pattern(rng, terms, keep=0.25):
    """`keep` is the chance that a leaf stays ground."""
    compound = [part for whole in terms for part in subterms(whole) if isinstance(part, tuple)]
    kind = rng.random()
    if keep and kind < 0.1:
        return rng.choice([VARIABLES[0], rng.choice(LEAVES), rng.choice(compound)])
    if kind < 0.2:
        return term(rng, 2, VARIABLES[:3], at_top=True)
    return generalized(rng, rng.choice(compound), keep, rng.choice([1, 2, 2, 3]), {})


def condition(rng, names, options):
    """A test of a match, which may turn true or false as the graph changes."""
    a, b = rng.choice(names), rng.choice(names)
    tests = [lambda m: m[a] != m[b], lambda m: m[a] == m[b]]
    if options["fold"]:
        tests += [lambda m: m.constant(a) is not None, lambda m: m.constant(a) != 0] * 2
    if isinstance(options["analysis"], SmallestSize):
        tests += [lambda m: m.data(a) <= 2, lambda m: m.data(a) < m.data(b)] * 2
    if isinstance(options["analysis"], Leaves):
        tests += [lambda m: "x" in m.data(a), lambda m: len(m.data(a)) == 2] * 2
    return rng.choice(tests)


def right_side(rng, lhs, leaves):
    op, children = split(lhs)
    if children and rng.random() < 0.4:  # The rule may then match what it made.
        return (op, *(term(rng, 1, leaves) for _ in children))
    return term(rng, rng.choice([0, 1, 2, 2]), leaves, at_top=True)


def specs(terms, make, count):
    """Later rules are shaped after earlier ones' right sides too, so that they feed each other."""
    made, shapes = [], list(terms)
    for _ in range(count):
        made.append(make(shapes))
        shapes += [made[-1].rhs] * 2 * isinstance(made[-1].rhs, tuple)
    return made


def plain_spec(rng, terms):
    """With no ground leaf, premise or callback."""
    lhs = pattern(rng, terms, keep=0)
    return Spec(lhs, right_side(rng, lhs, variables(lhs)))


def spec(rng, terms, options):
    lhs, where, when = pattern(rng, terms), [], None
    for _ in range(rng.choice([0, 0, 0, 0, 0, 0, 1, 1, 1, 2])):
        premise = pattern(rng, terms)
        # A premise on a new variable joins a separate term, by the variables that they share.
        where.append((rng.choice([*variables(lhs), *[Var("new")] * 2]).name, premise))
    bound = variables(lhs, *(premise for _, premise in where), *(Var(name) for name, _ in where))
    rhs = right_side(rng, lhs, bound * 6 + LEAVES)
    names = [variable.name for variable in bound]
    if names and rng.random() < 0.25:
        when = condition(rng, names, options)
    if names and rng.random() < 0.15:
        test, yes, no = condition(rng, names, options), rhs, rng.choice([None, None, bound[0]])
        return Spec(lhs, lambda match: yes if test(match) else no, when, tuple(where))
    return Spec(lhs, rhs, when, tuple(where))


FUNCTIONS = {
    "half": lambda n: None if n % 2 else n // 2,
    "inverse": lambda n: 4 // n,
    "size": lambda data: data if isinstance(data, int) else len(data),
}


def expression_settings(rng):
    """Without `fold`, a class may hold two numbers, and which is its constant is left open."""
    fold = rng.choice([[], ["+"], FOLD])
    return settings(rng) | {"fold": fold, "functions": FUNCTIONS, "prune": rng.random() < 0.3}


def number(rng, depth, bound, options, lets=()):
    """An expression whose value is an int or a fraction, if it has one."""
    if options["analysis"] and rng.random() < 0.25:
        return ("size", ("data", rng.choice(bound)))
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([*bound, *lets, *lets, rng.randrange(-1, 4)])
    op = rng.choice(["+", "-", "*", "/", "//", "%", "min", "max", "abs", "half", "inverse"])
    arity = 1 if op in ("abs", "half", "inverse") else rng.choice([1, 2]) if op == "-" else 2
    return (op, *(number(rng, depth - 1, bound, options, lets) for _ in range(arity)))


def guard(rng, depth, bound, options, lets=()):
    kind = rng.choice(["compare"] * 2 + ["constant?", "same?"] + ["and", "or", "not"] * (depth > 0))
    if kind == "compare":
        sides = (number(rng, 1, bound, options, lets) for _ in range(2))
        return (rng.choice(["==", "!=", "<", ">="]), *sides)
    arity = 1 if kind in ("constant?", "not") else 2
    if kind.endswith("?"):
        return (kind, *rng.choices(bound, k=arity))
    return (kind, *(guard(rng, depth - 1, bound, options, lets) for _ in range(arity)))


def expression_spec(rng, terms, options):
    """A rule that may have an expression for a guard, `let`, and `subsume`."""
    made, lets = spec(rng, terms, options), []
    bound = variables(made.lhs, *(part for name, rest in made.where for part in (Var(name), rest)))
    if bound and not callable(made.rhs) and rng.random() < 0.5:
        let = {}
        for name in [f"k{len(terms)}", f"m{len(terms)}"][: rng.choice([1, 1, 2])]:
            let[name] = number(rng, rng.choice([0, 1, 2]), bound, options, lets)
            lets.append(Var(name))
        # Under an operator, a number seldom contradicts another.
        made = made._replace(let=let, rhs=(rng.choice("fg+"), rng.choice(bound), lets[-1]))
    if bound and rng.random() < 0.6:
        made = made._replace(when=guard(rng, 2, bound, options, lets))
    return made._replace(subsume=not isinstance(made.lhs, Var) and rng.random() < 0.25)


def rules(specs):
    return [Rule(**spec._asdict(), name=f"r{number}") for number, spec in enumerate(specs)]
