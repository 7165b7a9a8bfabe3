use super::*;

fn atom(text: &str) -> Atom<'_> {
    let [token] = parse(text).unwrap().try_into().unwrap();
    assert_eq!(token.text, text);
    token.atom
}

#[test]
fn children_come_before_their_operator() {
    let tokens = parse(" (f(g ?é)\r\n\t(h)\u{a0}2 ) ").unwrap();
    let seen: Vec<_> = tokens.iter().map(|token| (token.text, token.arity, token.offset)).collect();
    assert_eq!(seen, [("?é", 0, 6), ("g", 1, 4), ("h", 0, 14), ("2", 0, 18), ("f", 3, 2)]);
    assert_eq!(parse_prefix("(=> a b) => c").unwrap().1, 8);
}

#[test]
fn an_atom_is_a_number_only_if_it_spells_a_finite_one() {
    assert_eq!(atom("+007"), Atom::Int(7));
    assert_eq!(atom("-9223372036854775808"), Atom::Int(i64::MIN));
    assert_eq!(atom("9223372036854775808"), Atom::BigInt("9223372036854775808"));
    for (text, value) in [("1.", 1.0), ("-.5", -0.5), ("1e+22", 1e22), ("2E-3", 0.002)] {
        assert_eq!(atom(text), Atom::Float(value));
    }
    for text in ["+", "-", ".", "?", "--1", "inf", "-inf", "nan", "1e999", "1_0", "1/2", "a\"b"] {
        assert_eq!(atom(text), Atom::Symbol(text.into()));
    }
}

#[test]
fn a_quoted_atom_is_a_string() {
    let escapes = (r#""\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00""#, "\"\\/\u{8}\u{c}\n\r\té😀");
    for (text, string) in [("\"\"", ""), ("\"1\"", "1"), ("\"?a (é)\"", "?a (é)"), escapes] {
        assert_eq!(atom(text), Atom::Symbol(string.into()));
    }
}

#[test]
fn an_error_has_its_line_column_and_cause() {
    for (text, message) in [
        (" ", "line 1, column 2: expected a term"),
        ("(f\n é ( g x", "line 2, column 4: this `(` is never closed"),
        ("(f (", "line 1, column 4: this `(` is never closed"),
        (")", "line 1, column 1: this `)` closes nothing"),
        ("(f x))", "line 1, column 6: this `)` closes nothing"),
        ("f x", "line 1, column 3: more text follows a whole term"),
        ("(f ( ))", "line 1, column 4: `()` has no operator"),
        ("((f) x)", "line 1, column 2: an operator must be an atom, not a list"),
        ("(?f x)", "line 1, column 2: a variable can't be an operator"),
        ("(f \"x)", "line 1, column 4: this quote is never closed"),
        ("\"x\"y", "line 1, column 4: expected a space after the closing quote"),
        (r#""a\q""#, r"line 1, column 3: unknown escape; a backslash is written `\\`"),
        (r#""\u12é""#, r"line 1, column 2: `\u` needs four hexadecimal digits"),
        (r#""\ud83d x""#, "line 1, column 2: this is half of a surrogate pair"),
    ] {
        assert_eq!(parse(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn depth_takes_no_stack() {
    let depth = 1_000_000;
    let text = "(f ".repeat(depth) + "x" + &")".repeat(depth);
    assert_eq!(parse(&text).unwrap().len(), depth + 1);
}
