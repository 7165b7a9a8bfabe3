import random
import re
from fractions import Fraction

import pytest

from egcanon import InputError, parse
from egcanon._egraph.exact_folding import FOLDS
from egcanon._egraph.rules_file import read_rules

CLEAN = """\
# Größe
commutative + "my op"
fold + /
rule zéro: (+ ?α 0) => ?α
rule logic::implies: (=> ?a ?b) <=> (or (not ?a) ?b)
term (+ "a # b" 0)
term x
iterations 7
"""  # noqa: RUF001


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "my.rules").write_bytes(text.encode() if isinstance(text, str) else text)
        found = read_rules(tmp_path / "my.rules")
        assert [rule.name for rule in found.rules] == [text.name for text in found.texts]
        texts = [tuple(" ".join(part.split()) for part in rule) for rule in found.texts]
        terms = [*map(parse, found.terms)]
        return texts, terms, found.max_iterations, found.commutative, found.fold

    return read


def test_every_item(read):
    rules, *rest = read(CLEAN)
    assert rules[0][0] == "zéro"
    assert rules[1:] == [
        ("logic::implies", "(=> ?a ?b)", "(or (not ?a) ?b)"),
        ("logic::implies-rev", "(or (not ?a) ?b)", "(=> ?a ?b)"),
    ]
    assert rest == [[("+", "a # b", 0), "x"], 7, ["+", "my op"], ["+", "/"]]


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n \n\t"),
        CLEAN.replace("\n", "  # why (not\n"),
        CLEAN.rstrip(),
        re.sub(r'"[^"]*"| ', lambda found: found[0].replace(" ", "\t", found[0] == " "), CLEAN),
        CLEAN.replace(": (", " :(").replace(") => ", ")=>").replace("term (", "term("),
        CLEAN.replace("rule ", "rule\N{NO-BREAK SPACE}"),
        b"# Gr\xf6\xdfe, in Latin-1\n" + CLEAN.encode(),
    ],
    ids=lambda _: "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, variant):
    assert read(variant) == read(CLEAN)


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("rules r: a => b", 1, "expected rule, term, .* not `rules`"),
        ("\x1b[2J", 1, r"not `\\x1b\[2J`"),
        ("rule (f ?a) => ?a", 6, "expected a name and a colon"),
        ("rule é: (f ?a => ?a", 9, r"this `\(` is never closed on its line"),
        ("rule é: (f é) -> é", 15, "expected `=>` or `<=>`, not `->`"),
        ("rule r: (f ?a) =>", 18, "expected a term"),
        ("rule r: (f ?a) => (é ?b)", 22, r"`\?b` isn't on the left side"),
        ("rule r: (f ?a ?b) <=> ?a", 15, r"`\?b` isn't on the right side"),
        ("rule r: a => b c", 16, "expected the end of the line, not `c`"),
        ("rule first: a => c", 6, "line 1 already has a rule `first`"),
        ("rule r: " + "(f " * 5000 + "x" + ")" * 5000 + " => x", 9, "1,?000"),
        ("term (f ?a)", 9, "is a variable"),
        ("term (f x))", 11, r"not `\)`"),
        ("term " + "9" * 5000 + " x", 5007, "not `x`"),
        ("iterations 1,000", 12, "expected a whole number"),
        ("iterations 4", 12, "an earlier line says `iterations 3`"),
        ("commutative", 12, "expected an operator"),
        ("commutative +, *", 13, "only spaces between them"),
        ("fold + max", 8, r"expected one of \+ - \* /, not `max`"),
        (b"term caf\xe9", 9, "save the file as UTF-8"),
        ("term x".encode("utf-16"), 1, "save the file as UTF-8"),
    ],
    ids=lambda _: "",
)
def test_an_error_has_its_line_column_and_cause(read, line, column, cause):
    line = line.encode() if isinstance(line, str) else line
    with pytest.raises(InputError, match=f"my.rules: line 4, column {column}: .*{cause}"):
        read(b"rule first: a => b\r\niterations 3\r\n\r\n" + line)


def test_a_damaged_file_reads_or_gets_a_place(read):
    pieces = [*'()"\\?:#\n\r\t \0é\u2028\x85²', "=>", "<=>", "rule ", "\\ud800", "1e999", "-"]
    rng, refused = random.Random(0), 0
    for _ in range(600):
        data = bytearray(CLEAN.encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 0, 1, 4])] = rng.choice(["", *pieces]).encode()
        try:
            read(bytes(data))
        except InputError as error:
            refused += 1
            line, column = map(int, re.search(r"line (\d+), column (\d+): \S", str(error)).groups())
            text = data.splitlines()[line - 1].decode(errors="surrogateescape")
            assert 1 <= column <= len(text) + 1
            assert str(error).isprintable()
    assert 200 < refused < 550


@pytest.mark.parametrize(
    ("op", "operands", "value"),
    [
        ("/", (6, 3), 2),
        ("/", (7, -2), Fraction(-7, 2)),
        ("*", (Fraction(1, 3), 3), 1),
        ("+", (2**63, 2**63, 1), 2**64 + 1),
        ("+", (0.5, 2), 2.5),
        ("+", (0.1, 0.2), None),
        ("+", (2.0**53, 1), None),
        ("+", (float("inf"), 1), None),
        ("-", (3,), -3),
        ("-", (0.0,), 0.0),
        ("-", (3, 2, 1), None),
        ("/", (2,), None),
        ("*", (2**4000, 2**4000), None),
    ],
    ids=lambda _: "",
)
def test_folding_never_rounds(op, operands, value):
    assert repr(FOLDS[op](*operands)) == repr(value)
