"""Seeded random egglog programs, whose results don't depend on any order that egglog leaves open.

So no rule picks from a set, no map has classes as keys, and every merge is a lattice's. (egglog
crashes on a lattice of sets of classes, so `seen` holds integers.) Whether a rule derives a deleted
row again depends on which class survives a union, so the rows that are deleted are those of `Temp`
and `Flag`, which no rule derives, and of `Link`, which holds no class.
"""

import random
import re

DECLARATIONS = """
(sort M)
(sort List (Vec M)) (sort Group (Set M)) (sort Bag (MultiSet M)) (sort Env (Map i64 M))
(sort Two (Pair M i64)) (sort Groups (Vec Group)) (sort Ints (Set i64))
(constructor Num (i64) M) (constructor Var (String) M) (constructor Neg (M) M :cost 2)
(constructor Add (M M) M) (constructor Mul (M M) M :cost 3) (constructor Temp (M) M)
(constructor OfList (List) M) (constructor OfGroup (Group) M) (constructor OfBag (Bag) M)
(constructor OfEnv (Env) M) (constructor OfTwo (Two) M) (constructor OfGroups (Groups) M)
(function low (M) i64 :merge (min old new))
(function high (M i64) i64 :merge (max old new))
(function seen (M) Ints :merge (set-union old new))
(relation Edge (M M)) (relation Mark (M)) (relation Flag (M)) (relation Link (i64 i64))
(sort Step (UnstableFn (M) M)) (constructor OfStep (Step) M)
(ruleset first) (ruleset second)
"""


def signatures(text):
    """`(name, input sorts, output sort)` for each `name: sort ... -> sort`.

    The name `f@text` is `f` with that string as its first argument.
    """
    found = []
    for item in text.split(","):
        name, *inputs, _, output = item.split()
        found.append((name.removesuffix(":"), inputs, output))
    return found


PLAIN = signatures("Num: i64 -> M, Var: String -> M, Neg: M -> M, Add: M M -> M, Mul: M M -> M")
HOLDERS = [
    (f"Of{sort}", [sort], "M") for sort in ["List", "Group", "Bag", "Env", "Two", "Groups", "Step"]
]
FUNCTIONS = signatures("low: M -> i64, high: M i64 -> i64, seen: M -> Ints")
TEMP, FLAG, LINK = signatures("Temp: M -> M, Flag: M -> Unit, Link: i64 i64 -> Unit")
RELATIONS = [*signatures("Edge: M M -> Unit, Mark: M -> Unit"), LINK]
# Each of these always has a value.
TOTAL = signatures("""
    min: i64 i64 -> i64, ^: i64 i64 -> i64, vec-length: List -> i64, set-length: Group -> i64,
    multiset-count: Bag M -> i64, pair-second: Two -> i64, pair-first: Two -> M,
    vec-of: M -> List, vec-of: M M -> List, vec-push: List M -> List, vec-pop: List -> List,
    set-of: M M -> Group, set-insert: Group M -> Group, set-remove: Group M -> Group,
    set-union: Group Group -> Group, set-intersect: Group Group -> Group,
    multiset-of: M M -> Bag, multiset-insert: Bag M -> Bag, multiset-reset-counts: Bag -> Bag,
    map-insert: Env i64 M -> Env, map-remove: Env i64 -> Env, pair: M i64 -> Two,
    vec-of: Group Group -> Groups, set-of: i64 -> Ints, set-union: Ints Ints -> Ints,
    unstable-fn@Add: M -> Step, unstable-fn@Mul: M -> Step""")
# These may add a row, which a query may not.
APPLYING = signatures("unstable-app: Step M -> M, unstable-vec-map: Step List -> List")
PARTIAL = signatures("""
    <: i64 i64 -> Unit, !=: M M -> Unit, /: i64 i64 -> i64, vec-get: List i64 -> M,
    vec-get: Groups i64 -> Group, vec-contains: List M -> Unit, set-contains: Group M -> Unit,
    set-contains: Ints i64 -> Unit, set-not-contains: Group M -> Unit, map-get: Env i64 -> M,
    multiset-remove: Bag M -> Bag, multiset-contains: Bag M -> Unit""")
SMALLEST = {
    "M": ['(Var "a")', '(Var "b")', "(Num 0)", "(Num 1)"],
    "i64": ["0", "1", "2"],
    "String": ['"a"', '"b"', '"c"'],
    "List": ['(vec-of (Var "a"))'],
    "Group": ['(set-of (Var "a"))', '(set-of (Var "b") (Num 0))'],
    "Bag": ['(multiset-of (Var "a") (Var "b"))'],
    "Env": ['(map-insert (map-empty) 0 (Var "b"))'],
    "Two": ['(pair (Var "a") 0)'],
    "Groups": ['(vec-of (set-of (Var "a") (Var "b")))'],
    "Step": ['(unstable-fn "Neg")'],
    "Ints": ["(set-of 0)"],
}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        holders = self.random.sample(HOLDERS, self.random.choice([0, 1, 2, 3]))
        self.constructors = PLAIN + holders * 2
        self.globals, self.saved, self.names = [], [], 0

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def chance(self, probability):
        return self.random.random() < probability

    def call(self, signature, argument):
        head = re.sub("@(.*)", r' "\1"', signature[0])
        return f"({' '.join([head, *map(argument, signature[1])])})"

    def term(self, sort, bound=(), depth=2):
        """An expression for an action, over the `bound` pairs of a name and a sort."""
        names = [name for name, other in [*bound, *self.globals] if other == sort]
        if names and (depth <= 0 or self.chance(0.6)):
            return self.random.choice(names)
        known = {other for _, other in bound}
        makers = [each for each in self.constructors + TOTAL + APPLYING if each[2] == sort]
        if sort in ("M", "i64"):  # Take a container apart only if the rule has found one.
            makers = [e for e in makers if e in self.constructors or e[1][0] in known]
        if depth <= 0 or not makers:
            return self.random.choice(SMALLEST[sort])
        return self.call(self.random.choice(makers), lambda s: self.term(s, bound, depth - 1))

    def variable(self, sort, bound, reuse=0.3):
        names = [name for name, other in bound if other == sort]
        if names and self.chance(reuse):
            return self.random.choice(names)
        bound.append((self.name("v"), sort))
        return bound[-1][0]

    def pattern(self, sort, bound):
        if sort == "M" and self.chance(0.1):
            return self.call(
                self.random.choice(self.constructors), lambda s: self.variable(s, bound)
            )
        if sort in ("M", "i64", "String") and self.chance(0.05):
            return self.term(sort, depth=0)
        return self.variable(sort, bound, reuse=0.25)

    def atom(self, signature, bound):
        """A fact, and the call in it."""
        call = self.call(signature, lambda sort: self.pattern(sort, bound))
        return self.fact(call, signature[2], bound), call

    def fact(self, call, sort, bound):
        return call if sort == "Unit" else f"(= {self.variable(sort, bound, 0.1)} {call})"

    def guard(self, bound):
        known = {sort for _, sort in bound}
        usable = [each for each in PARTIAL + TOTAL if {*each[1]} - {"i64"} <= known]
        signature = self.random.choice([each for each in usable if each[2] != "Ints"])

        def argument(sort):
            names = [name for name, other in bound if other == sort]
            return self.random.choice(names or SMALLEST[sort])

        return self.fact(self.call(signature, argument), signature[2], bound)

    def action(self, bound=()):
        def term(sort):
            return self.term(sort, bound)

        kind = self.random.choice(["union"] * (3 if bound else 1) + ["set", "insert", "add"] * 2)
        if kind == "union":
            left = self.term("M", bound, 0) if bound else self.call(self.random.choice(PLAIN), term)
            right = self.call(self.random.choice(self.constructors[2:]), term)
            return f"(union {left} {term('M') if self.chance(0.2) else right})"
        if kind == "set":
            function = self.random.choice(FUNCTIONS)
            return f"(set {self.call(function, term)} {term(function[2])})"
        return self.call(
            self.random.choice(RELATIONS if kind == "insert" else self.constructors), term
        )

    def rule(self):
        bound = []
        tables = self.constructors * 2 + FUNCTIONS + RELATIONS + [TEMP, FLAG]
        chosen = self.random.choices(tables, k=self.random.choice([1, 1, 1, 2, 2, 3]))
        facts, calls = map(list, zip(*(self.atom(each, bound) for each in chosen), strict=True))
        if self.chance(0.4):
            facts.append(self.guard(bound))
        actions = [self.action(bound) for _ in range(self.random.choice([1, 1, 2]))]
        if chosen[0] in (TEMP, FLAG) or chosen == [LINK]:
            actions += [f"(delete {calls[0]})"] * self.chance(0.6)
        elif chosen[0] in self.constructors:
            actions += [f"(subsume {calls[0]})"] * self.chance(0.2)
        if any(action.startswith("(Link") for action in actions) and chosen != [LINK] * len(chosen):
            return self.rule()
        return f"(rule ({' '.join(facts)}) ({' '.join(actions)}) :ruleset {self.ruleset()})"

    def ruleset(self):
        return self.random.choice(["first", "first", "second"])

    def datum(self):
        kind = self.random.choice(["action"] * 6 + ["term"] * 3 + ["let", "temporary"])
        if kind == "let":
            value = self.term("M")
            self.globals.append((self.name("$g"), "M"))
            return f"(let {self.globals[-1][0]} {value})"
        if kind == "temporary":
            return self.call(self.random.choice([TEMP, FLAG]), self.term)
        return self.action() if kind == "action" else f"(Mark {self.term('M', depth=3)})"

    def edit(self):
        """A command for between two runs."""
        kind = self.random.choice(["datum"] * 4 + ["rule"] * 2 + ["remove", "push", "pop"])
        if kind == "remove":
            row = self.call(
                self.random.choice([TEMP, FLAG, *PLAIN[2:]]), lambda s: self.term(s, depth=0)
            )
            return f"{row} ({'delete' if row.startswith(('(Temp', '(Flag')) else 'subsume'} {row})"
        if kind == "pop" and self.saved:
            self.globals = self.saved.pop()
            return "(pop)"
        if kind == "push":
            self.saved.append([*self.globals])
            return "(push)"
        return self.rule() if kind == "rule" else self.datum()


def program(seed, iterations=8):
    """Pieces of text, after each of which two engines must agree."""
    generator = Generator(seed)
    yield "\n".join([DECLARATIONS, *(generator.datum() for _ in range(40))])
    yield "\n".join(generator.rule() for _ in range(12))
    for _ in range(iterations):
        yield f"(run {generator.ruleset()} 1)"
        yield "\n".join(generator.edit() for _ in range(generator.random.randrange(4)))
