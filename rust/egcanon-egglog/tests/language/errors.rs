//! What errors say, and what they leave behind.

use egcanon_egglog::ErrorKind::{Input, Run};
use egcanon_egglog::{ErrorKind, is_complete};

use crate::{new_program, run};

const DECLARATIONS: &str = r#"
    (datatype Math (Num i64) (Var String) (Add Math Math) (Zero))
    (sort Maths (Vec Math))
    (relation edge (i64 i64))
    (function weight (Math) i64 :no-merge)
    (ruleset simplify)
    (unstable-combined-ruleset all simplify)
    (let $one (Num 1))
    (set (weight $one) 1)
    (edge 1 2)
    (rewrite (Add a (Zero)) a :name "unit")"#;

/// A command with `^` before the place to blame, and a part of the message.
#[rustfmt::skip]
const CASES: &[(ErrorKind, &str, &str)] = &[
    (Input, "^(edge 1 (Num 2)", "never closed"),
    (Input, "(edge 1 2)^)", "closes nothing"),
    (Input, "(Var ^\"x)", "string is never closed"),
    (Input, r#"(Var "a^\q")"#, "only escapes"),
    (Input, "^edge", "expected a command"),
    (Input, "(Num ^((Zero) 1))", "starts with a name"),
    (Input, "(Add $one ^2)", "argument 2 of `Add` must be Math, but `2` is i64"),
    (Input, "(Add (Var \"é\") ^2.5)", "`2.5` is f64"),
    (Input, "^(Add $one)", "takes 2 arguments (Math Math), but has 1"),
    (Input, "(Num ^(+ 1 2.0))", "no `+` fits the sorts (i64 f64); it has ("),
    (Input, "^(abs 1 2)", "it takes 1"),
    (Input, "(Num (^check (edge a b)))", "not an expression"),
    (Input, "^($one 1)", "takes no arguments"),
    (Input, "(^Nmu 1)", "did you mean `Num`?"),
    (Input, "(^rewirte (Add a b) a)", "did you mean `rewrite`?"),
    (Input, "(extract ^one)", "did you mean `$one`?"),
    (Input, "(extract ^Zero)", "call it as `(Zero)`"),
    (Input, "(relation r (^math))", "did you mean `Math`?"),
    (Input, "(run ^simplfy 1)", "did you mean `simplify`?"),
    (Input, "(rewrite (Num left) (Num ^lfet))", "did you mean `left`?"),
    (Input, "(rewrite (Zero) (Zero) ^:rulset simplify)", "did you mean `:ruleset`?"),
    (Input, "(birewrite (Zero) $one ^:subsume)", "unknown option"),
    (Input, "(sort Bag (^Multiset Math))", "did you mean `MultiSet`?"),
    (Input, "^(function f (i64) Math)", "becomes a `constructor`"),
    (Input, "(function f (i64) i64 ^:default 0)", "older egglog"),
    (Input, "(function f () i64 :merge ^\"s\")", "must be i64"),
    (Input, "(^prove (= $one $one))", "egglog's proofs"),
    (Input, "(^set-cost $one 1)", "egglog-experimental"),
    (Input, "(run-schedule (^run-with s simplify))", "egglog-experimental"),
    (Input, "(run-schedule ^(run 3))", "(repeat COUNT"),
    (Input, "(constructor ^Num () Math)", "already a constructor"),
    (Input, "(relation ^min ())", "already a primitive"),
    (Input, "(rule ^(edge a b) ())", "parentheses of its own"),
    (Input, "(rule ((edge a b) (Add ^a c)) ())", "must be Math, but `a` is i64"),
    (Input, "(rule ((edge a b) (< a ^c)) ())", "`c` is ungrounded"),
    (Input, "(rule (^(= a b)) ())", "what sort"),
    (Input, "(rule ((Add ^one b)) ())", "there is a global `$one`"),
    (Input, "(rule ((Add ^Zero b)) ())", "a call is `(Zero)`"),
    (Input, "(rule ((Add a b)) ((Num ^(weight a))))", "mark the rule `:naive`"),
    (Input, "(rule ((edge a b)) (^(union a b)))", "i64 can't be merged"),
    (Input, "(rule ((edge a b)) (^(= a b)))", "not an action"),
    (Input, "(check ^(= $one 1))", "the left is Math and the right is i64"),
    (Input, "(check ^(!= (edge 1 2) (edge 2 1)))", "a relation's row"),
    (Input, "(set ^(Num 1) $one)", "use `union`"),
    (Input, "^(rewrite (Zero) $one :name \"unit\")", "already has a rule named `unit`"),
    (Input, "^(rewrite (Zero) $one :ruleset all)", "combines other rulesets"),
    (Input, "(fail (Num ^true))", "must be i64"),
    (Input, "^(include \"x.egg\")", "no directory"),
    (Run, "(check (edge a b) ^(edge b c) (edge c d))", "`(edge b c)` has no match together"),
    (Run, "(check (< a 9) ^(edge 7 a) (edge a a))", "`(edge 7 a)` has no match"),
    (Run, "(check (edge 1 a) ^(= b (Add (Zero) $one)) (edge a 1))", "has no match"),
    (Run, "(check ^(edge a 1) (= b (Add (Zero) $one)))", "has no match"),
    (Run, "^(rule ((edge a b)) ((set (weight $one) 5) (Num (/ a 0)))) (run 1)", "no value"),
    (Run, "^(set (weight $one) 2)", "`weight` is declared `:no-merge`"),
    (Run, "(Num ^(weight (Zero)))", "`weight` has no value"),
    (Run, "(Num ^(+ 9223372036854775807 1))", "has no value"),
    (Run, "^(panic \"on purpose\")", "on purpose"),
    (Run, "^(rule ((edge a b)) ((panic \"found\"))) (run 1)", "found"),
    (Run, "^(fail (check (edge 1 2)))", "should have failed"),
    (Run, "(extract $one ^-1)", "negative"),
    (Run, "^(pop)", "no `push`"),
];

#[test]
fn an_error_names_its_place_and_cause_and_leaves_the_program_usable() {
    for &(kind, marked, cause) in CASES {
        let mut program = new_program();
        program.run(DECLARATIONS).unwrap();
        let error = program.run(&marked.replace('^', "")).expect_err(marked);
        let column = 1 + marked.chars().position(|c| c == '^').unwrap();
        assert_eq!((error.kind, error.line, error.column), (kind, 1, column), "{marked}\n{error}");
        assert!(error.message.contains(cause), "{marked}\n{error}");
        let after = "(edge 2 3) (run all 1) (check (edge 1 a) (edge a 3)) (extract (weight $one))";
        assert_eq!(program.run(after).expect(marked), "1\n");
    }
}

#[test]
fn an_error_shows_its_line_and_has_the_output_so_far() {
    let mut program = new_program();
    let error =
        program.run("(relation r (i64))\n(r 1) (print-size r)\n\t(r \"two\")\n(r 3)").unwrap_err();
    let expected = "line 3, column 5: argument 1 of `r` must be i64, but `\"two\"` is String\n \
                    3 |  (r \"two\")\n   |     ^^^^^";
    assert_eq!(error.to_string(), expected);
    assert_eq!(error.output, "1\n");
    assert_eq!(program.sizes().unwrap(), [("r".into(), 1)]);
}

#[test]
fn a_long_line_is_shown_around_the_error() {
    let padding = "(r 1) ".repeat(1000);
    let error =
        new_program().run(&format!("(relation r (i64)) {padding}(r x) {padding}")).unwrap_err();
    let shown = error.to_string();
    let [_, line, carets] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(line.len() < 150 && line.find('x') == carets.find('^'), "{shown}");
}

#[test]
fn a_failed_declaration_can_be_corrected() {
    let mut program = new_program();
    for wrong in [
        "(datatype T (A) (B Nothing))",
        "(datatype* (T (A) (B Ts) (A)) (sort Ts (Vec T)))",
        "(function A () i64 :merge nothing)",
        "(let A (/ 1 0))",
    ] {
        program.run(wrong).unwrap_err();
    }
    let right = "(datatype* (T (A) (B Ts)) (sort Ts (Set T))) (extract (B (set-of (A))))";
    assert_eq!(program.run(right).unwrap(), "(B (set-of (A)))\n");
    program.run("(birewrite (B items) (A))").unwrap_err();
    assert_eq!(program.run("(run 1) (extract (B (set-of (A))))").unwrap(), "(B (set-of (A)))\n");
}

#[test]
fn a_text_reads_the_same_however_it_was_saved() {
    let clean = "(datatype Größe (変数 String)) ; a comment\n(extract (変数 \"a\nb\"))\n";
    let spaced = clean.replace(' ', "\u{a0}");
    let (windows, mac) =
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.replace('\n', "\r"));
    for text in [clean, &spaced, &windows, &mac] {
        assert_eq!(run(text), "(変数 \"a\nb\")\n");
        let error = new_program().run(&format!("{text}\u{feff}(変数 1)")).unwrap_err();
        assert_eq!((error.line, error.kind), (4, Input));
    }
}

#[test]
fn parentheses_in_comments_and_strings_are_text_wherever_they_fall() {
    for indent in 0..130 {
        let (spaces, name) = (" ".repeat(indent), "é".repeat(indent / 2));
        let text = format!("{spaces}(let a\"{name} \"(\\\";\") ; (\"\n{spaces}(extract a\"{name})");
        assert_eq!(run(&text), "\"(\\\";\"\n");
        let error = new_program().run(&format!("{text})")).unwrap_err();
        assert_eq!((error.line, error.column, &*error.output), (2, indent + indent / 2 + 13, ""));
    }
}

#[test]
fn a_prompt_waits_only_for_open_lists_and_strings() {
    assert!(["", "(a) ; (", "(a \"(\")", "a)"].into_iter().all(is_complete));
    assert!(!["(a", "(a \")", "(a ; )", "\"\\"].into_iter().any(is_complete));
}
