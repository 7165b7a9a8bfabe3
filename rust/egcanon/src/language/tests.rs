use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::OpId;

fn leaf(text: &str) -> Value {
    text.parse::<Term>().unwrap().as_leaf().unwrap().clone()
}

fn error(text: &str) -> String {
    text.parse::<Term>().unwrap_err().to_string()
}

fn fraction(over: i64, under: i64) -> Value {
    BigRational::new(over.into(), under.into()).into()
}

#[test]
fn an_atom_is_a_number_only_if_it_spells_one() {
    for (text, value) in [
        ("+007", 7.into()),
        ("-9223372036854775808", i64::MIN.into()),
        ("9223372036854775808", BigInt::from(1_u64 << 63).into()),
        ("-2/4", fraction(-1, 2)),
        ("6/3", 2.into()),
        ("1.", 1.0.into()),
        ("-.5", (-0.5).into()),
        ("2E-3", 0.002.into()),
        ("-0e-999", (-0.0).into()),
        ("-inf", f64::NEG_INFINITY.into()),
        ("nan", (-f64::NAN).into()),
        ("True", true.into()),
        ("0; a comment", 0.into()),
    ] {
        assert_eq!(leaf(text), value, "{text}");
    }
    for text in ["+", ".", "?", ",", "--1", "true", "NaN", "1_0", "1/2/3", "1/-2", "a\"b", "#"] {
        assert_eq!(leaf(text), text.into());
    }
}

#[test]
fn a_quoted_atom_is_a_string() {
    let escapes = (r#""\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00""#, "\"\\/\u{8}\u{c}\n\r\té😀");
    let in_parentheses = (r#"("(f ?a)")"#, "(f ?a)");
    for (text, string) in [("\"\"", ""), ("\"1\"", "1"), ("\"a;\"", "a;"), escapes, in_parentheses]
    {
        assert_eq!(leaf(text), string.into());
    }
}

#[test]
fn an_error_has_its_line_column_and_cause() {
    for (text, message) in [
        (" ; nothing", "line 1, column 11: expected a term"),
        ("(f\n é ( g x ; )", "line 2, column 4: this `(` is never closed"),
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
        assert_eq!(error(text), message);
    }
}

#[test]
fn a_likely_slip_says_how_to_write_the_name() {
    for (slip, cause) in [
        ("?rest...", "several children"),
        ("...", "several children"),
        ("?a,", "comma"),
        ("1e-400", "too small"),
        ("-1e999", "too large"),
        ("1/0", "denominator of zero"),
        ("\u{2212}1", "minus sign"),
    ] {
        let message = error(&format!("(f {slip} x)"));
        assert!(message.starts_with("line 1, column 4") && message.contains(cause), "{message}");
        assert_eq!(leaf(&format!("({})", message.rsplit('`').nth(1).unwrap())), slip.into());
    }
    for whole in ["(+ ?a 0)", "?a"] {
        assert_eq!(leaf(error(&format!("\"{whole}\"")).rsplit('`').nth(1).unwrap()), whole.into());
    }
    assert!(matches!(leaf(&"9".repeat(MAX_DIGITS)), Value::BigInt(_)));
    assert!(error(&"9".repeat(MAX_DIGITS + 1)).contains(&format!("{MAX_DIGITS} digits")));
}

#[test]
fn floats_print_as_in_python() {
    for text in ["1.0", "-0.0", "0.0001", "1e-05", "9999999999999998.0", "1e+16", "1.5e-300", "inf"]
    {
        assert_eq!(leaf(text).to_string(), text);
    }
}

fn random_value(rng: &mut fastrand::Rng) -> Value {
    const PIECES: &[&str] = &[
        "(", ")", "\"", "\\", ";", "?", "$", ",", "...", " ", "\n", "\u{a0}", "\u{202e}", "\0",
        "é", "😀", "1", "0", "-", "/", ".", "e", "999", "inf", "nan", "True", "x", "\u{2212}", "#",
    ];
    let long = |rng: &mut fastrand::Rng| BigInt::from(rng.i64(..)) << rng.u32(..200);
    match rng.u8(..9) {
        0 => rng.bool().into(),
        1 => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => f64::from_bits(rng.u64(..)).into(),
        3 => rng.choice([f64::NAN, f64::INFINITY, -0.0, 5e-324, f64::MAX, 1e16]).unwrap().into(),
        4 => long(rng).into(),
        5 => BigRational::new(long(rng), long(rng)).into(),
        _ => (0..rng.u8(..4)).map(|_| *rng.choice(PIECES).unwrap()).collect::<String>().into(),
    }
}

fn push_random_tree(term: &mut Term, depth: u8, rng: &mut fastrand::Rng) -> u32 {
    if rng.u8(..8) == 0 {
        return term.push_variable(rng.choice(["a", "1", "?", "é\""]).unwrap()).unwrap();
    }
    let arity = rng.u8(..=depth);
    let children: Vec<_> = (0..arity).map(|_| push_random_tree(term, depth - 1, rng)).collect();
    term.push(random_value(rng), &children).unwrap()
}

#[test]
fn any_term_prints_on_one_line_and_reads_back() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..5000 {
        let mut term = Term::default();
        push_random_tree(&mut term, rng.u8(..4), &mut rng);
        let text = term.to_string();
        assert!(!text.contains(char::is_control), "{text:?}");
        assert_eq!(text.parse(), Ok(term), "{text}");
    }
}

#[test]
fn depth_takes_no_stack() {
    let text = "(f ".repeat(300_000) + "x" + &")".repeat(300_000);
    assert!(text.parse::<Term>().unwrap().to_string() == text);
}

#[test]
fn small_fractions_agree_with_big_ones() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut part = || match rng.u8(..8) {
        0 => i64::MIN,
        1 => i64::MAX,
        _ => rng.i64(..) >> rng.u8(..64) | 1,
    };
    for _ in 0..2000 {
        let [a, b] = [(); 2].map(|()| BigRational::new(part().into(), part().into()));
        let floor = (&a / &b).floor();
        for (name, expected) in [
            ("+", (&a + &b).into()),
            ("-", (&a - &b).into()),
            ("*", (&a * &b).into()),
            ("/", (&a / &b).into()),
            ("%", (&a - &floor * &b).into()),
            ("//", floor.into()),
            ("<", Value::Bool(a < b)),
        ] {
            let operands = [a.clone().into(), b.clone().into()];
            let found = Operation::from_name(name).unwrap().apply(&operands);
            assert_eq!(found, Ok(Some(expected)), "{a} {name} {b}");
        }
    }
}

#[test]
fn a_fold_never_rounds_and_never_gives_too_many_digits() {
    for (row, value) in [
        ("(/ 7 -2)", "-7/2"),
        ("(* 1/3 3)", "1"),
        ("(+ 9223372036854775807 1 1)", "9223372036854775809"),
        ("(+ 0.5 2)", "2.5"),
        ("(- 0.0)", "-0.0"),
        ("(- 0.5 1/2)", "0.0"),
        ("(** 3 -2)", "1/9"),
        ("(** -1 99999999999999999999)", "-1"),
        ("(min 2 1.5 3)", "1.5"),
        ("(< 1 inf)", "True"),
        ("(+ 0.1 0.2)", ""),
        ("(+ 9007199254740992.0 1)", ""),
        ("(+ inf 1)", ""),
        ("(- 3 2 1)", ""),
        ("(/ 2)", ""),
        ("(% 1 0)", ""),
        ("(** 2 0.5)", ""),
        ("(** 10 4300)", ""),
        ("(** 2 99999999999999999999)", ""),
        ("(<< 1 99999999999999999999)", ""),
        ("(<< 1 -1)", ""),
        ("(& 1.0 1)", ""),
    ] {
        let mut operands = row.parse::<Term>().unwrap().operators;
        let operation = Operation::from_name(operands.pop().unwrap().as_text().unwrap()).unwrap();
        let found = operation.exact_fold().call(&operands).unwrap();
        assert_eq!(found.map_or(String::new(), |found| found.to_string()), value, "{row}");
    }
}

#[test]
fn operators_take_the_least_free_id_among_an_images() {
    let mut operators = Operators::default();
    for (id, name) in [(4_000_000_000, "far"), (1, "twin"), (2, "twin")] {
        operators.define(OpId(id), name.into()).unwrap();
    }
    let values = [1.into(), 1.0.into(), true.into(), "far".into(), 1.into()];
    let ids = values.map(|value| operators.intern(&value).unwrap().0);
    assert_eq!(ids, [0, 3, 4, 4_000_000_000, 0]);
    let fresh = operators.fresh("own".into()).unwrap();
    assert_eq!((fresh, operators.find_text("own")), (OpId(5), Ok(None)));
    assert!(operators.find_text("twin").unwrap_err().to_string().starts_with("operators 1 and 2"));
    assert_eq!(operators.find(&Value::Operator(OpId(2))), Ok(Some(OpId(2))));
    assert!(operators.define(OpId(3), "again".into()).is_err());
    assert!(operators.iter().map(|(op, _)| op.0).eq([0, 1, 2, 3, 4, 5, 4_000_000_000]));
}

#[test]
fn a_cached_function_is_called_once_for_each_exact_argument() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let cached = Cached::new(Arc::new(|arguments: &[Value]| {
        CALLS.fetch_add(1, Relaxed);
        Ok(Some(arguments[0].clone()))
    }));
    for text in ["1", "1.0", "nan", "0.0", "-0.0"].repeat(2) {
        assert_eq!(cached.call(&[leaf(text)]), Ok(Some(leaf(text))));
    }
    assert_eq!(CALLS.load(Relaxed), 5);
}
