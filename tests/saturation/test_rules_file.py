import random
import re

import pytest

from egcanon import InputError, parse
from egcanon._egraph.rules_file import read_rules
from egcanon._labels.names import value_of

CLEAN = """\
# Größe
commutative + "my op"
fold + / min
cost * 1/2
rule zéro: (+ ?α 0) => ?α
rule logic::implies: (=> ?a ?b) <=> (or (not ?a) ?b)
(/ ?a ?a) ==> 1 if (!= ?a 0)
term (+ "a # b;" 0)
term x
iterations 7
"""  # noqa: RUF001


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "my.rules").write_bytes(text.encode() if isinstance(text, str) else text)
        found = read_rules(tmp_path / "my.rules")
        rules = [(rule.name, rule.lhs, rule.rhs, rule.when) for rule in found.rules]
        terms, commutative = [*map(parse, found.terms)], [*map(value_of, found.commutative)]
        return rules, terms, found.max_iterations, commutative, found.fold, found.costs

    return read


def test_every_item(read):
    rules, *rest = read(CLEAN)
    assert rules[0][0] == "zéro"
    assert rules[1:] == [
        ("logic::implies", "(=> ?a ?b)", "(or (not ?a) ?b)", None),
        ("logic::implies-rev", "(or (not ?a) ?b)", "(=> ?a ?b)", None),
        ("(/ ?a ?a) => 1 if (!= ?a 0)", "(/ ?a ?a)", "1", "(!= ?a 0)"),
    ]
    assert rest == [[("+", "a # b;", 0), "x"], 7, ["+", "my op"], ["+", "/", "min"], {"*": 0.5}]


def test_a_list_may_repeat_a_rule_and_use_any_name(read):
    rules, terms, *_ = read("a <=> b\nb => a\nif => (f # #t)\nterm #\n")
    assert [name for name, *_ in rules] == ["a => b", "b => a", "if => (f # #t)"]
    assert terms == ["#"]


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n \n\t"),
        CLEAN.replace("\n", "  # why (not\n"),
        CLEAN.replace("\n", "; but not - (or\n"),
        CLEAN.replace(" ?", " ; why(not\n  ?").replace(" (", "  # a, b\n\n  ("),
        CLEAN.replace(" => ", "\n  => ").replace(" if ", "\nif "),
        CLEAN.replace("\nterm", "\n\ufeffterm"),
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
        ("rule é: (f ?a => ?a", 9, r"this `\(` is never closed"),
        ("term (f x\nterm (g x))", 6, r"this `\(` is never closed"),
        ("(f ?a => ?a\n(g ?a)) => ?a", 1, r"this `\(` is never closed"),
        ('term (f "x)\nterm (g x")', 9, "never closed on its line"),
        ("term (f #why\n x)", 9, "start a comment with `;`"),
        ("(f x)", 6, "`term` before a term"),
        ('rule r: "(+ ?a 0)" => ?a', 9, "the quotes make this whole pattern one name"),
        ('rule r: (f ?a) => (g "?a")', 9, r"\?a"),
        ("(f ?a) => ?a if (!= a 0)", 17, "`a` means nothing after `if`"),
        ("(f ?a) => ?a if (prime ?a)", 17, "`prime` means nothing after `if`"),
        ("(f ?a) => ?a if (< ?b 0)", 20, r"`\?b` isn't on the left side"),
        ("(f ?a) => ?a if (< ?a)", 1, "<"),
        ("term (f 1e-400)", 9, "too small for a float"),
        ("cost * -1", 8, "a cost of 0 or more"),
        ("cost * nan", 8, "a cost of 0 or more"),
        ("commutative +,*", 13, "only spaces between them"),
        ("commutative [+ *]", 13, "only spaces between them"),
        ("commutative + // not -", 15, "a comment starts with `;`"),
        ("rule é: (f é) -> é", 15, "expected `=>` or `<=>`, not `->`"),
        ("rule r: (f ?a) =>\nterm x", 18, "expected a term"),
        ("rule r: (f ?a) => (é ?b)", 22, r"`\?b` isn't on the left side"),
        ("rule r: (f ?a ?b) <=> ?a", 15, r"`\?b` isn't on the right side"),
        ("rule r: a => b c", 16, "expected the end of the line, not `c`"),
        ("rule first: a => c", 6, "line 1 already has a rule `first`"),
        ("rule r: " + "(f " * 5000 + "x" + ")" * 5000 + " => x", 9, "1,?000"),
        ("term (f ?a)", 9, "is a variable"),
        ("term (f x))", 11, r"not `\)`"),
        ("term " + "9" * 5000, 6, "4300 digits"),
        ("iterations 1,000", 12, "expected a whole number"),
        ("iterations 4", 12, "an earlier line says `iterations 3`"),
        ("commutative", 12, "expected an operator"),
        ("commutative +, *", 13, "only spaces between them"),
        ("fold + sin", 8, r"expected one of \+ - \* / .* abs, not `sin`"),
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
    pieces = [*'()"\\?:#;\n\r\t \0é\u2028\x85²', "=>", "<=>", "rule ", "\\ud800", "1e999", "-"]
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
