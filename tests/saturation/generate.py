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


def rules(specs):
    return [
        Rule(s.lhs, s.rhs, name=f"r{number}", when=s.when, where=s.where)
        for number, s in enumerate(specs)
    ]
