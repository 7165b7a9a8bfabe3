//! Limits, callbacks, reports, and input that is very deep or very large.

use std::sync::Arc;
use std::time::Duration;

use egcanon::extract::Method;
use egcanon::{Access, Primitive, Value};
use egcanon_egglog::limits::{MAX_NESTING, MAX_QUERY_TERMS};
use egcanon_egglog::{ErrorKind, Options, Progress};

use crate::{new_program, run};

const COUNTING: &str = "(relation n (i64)) (n 0) (rule ((n a)) ((n (+ a 1))) :name \"next\")";

fn nest(open: &str, inner: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), ")".repeat(depth))
}

#[test]
fn limits_end_a_run_even_inside_fail_and_the_next_goes_on() {
    let mut polls = 0;
    let stop = &mut || {
        polls += 1;
        polls > 20
    };
    for (options, kind) in [
        (Options { max_rows: Some(50), ..Options::default() }, ErrorKind::Run),
        (Options { time_limit: Some(Duration::ZERO), ..Options::default() }, ErrorKind::Run),
        (Options { stop: Some(stop), ..Options::default() }, ErrorKind::Interrupted),
    ] {
        let mut program = new_program();
        program.run(COUNTING).unwrap();
        let error =
            program.run_with("(fail (run-schedule (saturate (run))))", options).unwrap_err();
        assert_eq!(error.kind, kind, "{error}");
        assert_eq!(program.run("(run 1000 :until (n 99)) (print-size n)").unwrap(), "100\n");
    }
}

#[test]
fn callbacks_hear_of_each_iteration_and_each_output() {
    let (mut steps, mut lines) = (Vec::new(), Vec::new());
    let progress = &mut |progress: &Progress| steps.push((progress.iterations, progress.rows));
    let print = &mut |text: &str| lines.push(text.to_owned());
    let options = Options { progress: Some(progress), print: Some(print), ..Options::default() };
    let text = format!("{COUNTING} (run 2) (print-size n) (run 1) (print-size n)");
    assert_eq!(new_program().run_with(&text, options).unwrap(), "");
    assert_eq!(lines, ["3\n", "4\n"]);
    assert_eq!(steps.iter().map(|step| step.0).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(steps.is_sorted_by(|a, b| a.1 < b.1));
}

#[test]
fn the_report_keeps_the_work_that_pop_undid() {
    let mut program = new_program();
    let inner = "(push) (ruleset r) (rule ((n  0)) () :ruleset r) (run r 1) (run 4) (pop)";
    let printed =
        program.run(&format!("{COUNTING} (run 2)\n{inner} (run 1) (print-stats)")).unwrap();
    let mut rules: Vec<_> =
        program.report().into_iter().map(|r| (r.line, r.name, r.matches)).collect();
    rules.sort();
    assert_eq!(rules, [(1, "next".into(), 7), (2, "(rule ((n 0)) () :ruleset r)".into(), 1)]);
    assert!(
        printed.lines().any(|line| line.starts_with("Rule next:") && line.ends_with("matches 7"))
    );
}

struct Halve;

impl Primitive for Halve {
    fn call(&self, _: &mut Access, arguments: &[Value]) -> egcanon::Result<Option<Value>> {
        let Value::Int(number) = arguments[0] else { unreachable!() };
        Ok((number % 2 == 0).then_some(Value::Int(number / 2)))
    }
}

#[test]
fn a_caller_adds_primitives_evaluates_and_extracts() {
    let mut program = new_program();
    program.add_primitive("halve", &["i64"], "i64", Arc::new(Halve)).unwrap();
    assert!(program.add_primitive("other", &["int"], "i64", Arc::new(Halve)).is_err());
    let text = "(datatype M (Num i64 :cost 9) (Odd i64) (Twice M)) (Num 12)
        (rewrite (Num n) (Twice (Num (halve n))) :when ((halve n))) (run 9) (union (Num 3) (Odd 3))";
    program.run(text).unwrap();
    assert_eq!(program.evaluate("(halve (halve 12))").unwrap(), ("i64", Value::Int(3)));
    let twelve = program.evaluate("(Num 12)").unwrap().1;
    assert_eq!(program.evaluate("(Twice (Num 6))").unwrap(), ("M", twelve));
    assert_eq!(program.evaluate("(halve 3)").unwrap_err().kind, ErrorKind::Run);
    assert_eq!(program.evaluate("1 2").unwrap_err().kind, ErrorKind::Input);
    let extracted = program.extract(&["(Num 12)"], Method::Greedy, None, &mut || false).unwrap();
    assert_eq!(extracted.term(0).unwrap().to_string(), "(Twice (Twice (Odd 3)))");
}

#[test]
fn nothing_recurses_on_the_depth_of_a_term() {
    let deep = || {
        let term = nest("(S ", "(Z)", 20_000);
        let checks = format!("(check (= n {term})) (fail (check (S {term})))");
        assert_eq!(run(&format!("(datatype N (Z) (S N)) (extract {term}) {checks}")), term + "\n");
        let sum = |inner| nest("(+ 1 ", inner, 10_000);
        assert_eq!(run(&format!("(extract {})", sum("0"))), "10000\n");
        let (sum, term) = (sum("a"), nest("(S ", "(Z)", 5_000));
        let rule = format!("(rule ((= b {sum}) (n a)) ((m b) {term}))");
        let text = format!("(datatype N (Z) (S N)) (relation n (i64)) (relation m (i64)) {rule}");
        assert_eq!(
            run(&format!("{text} (n 5) (run 1) (check (m 10005)) (print-size S)")),
            "5000\n"
        );
        assert!(new_program().run(&nest("(", "", 100_000)).is_err());
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(deep).unwrap().join().unwrap();
}

#[test]
fn input_past_a_limit_is_refused() {
    let schedule = |depth| format!("(run-schedule {})", nest("(seq ", "", depth));
    assert_eq!(run(&schedule(MAX_NESTING)), "");
    let doubling = (0..70).map(|n| format!("(let t{} (Two t{n} t{n}))", n + 1)).collect::<String>();
    for (text, cause) in [
        (schedule(MAX_NESTING + 1), "nested over"),
        (nest("(fail ", "(check)", 10 * MAX_NESTING), "nested over"),
        (format!("(check {})", nest("(+ 1 ", "1", MAX_QUERY_TERMS)), "over the limit"),
        (format!("(datatype N (S N)) (check {})", nest("(S ", "n", 5_000)), "the limit is"),
        (
            format!("(datatype T (One) (Two T T)) (let t0 (One)) {doubling} (extract t70)"),
            "would print",
        ),
    ] {
        let error = new_program().run(&text).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
    assert_eq!(run("(push 9223372036854775807) (pop 9223372036854775806) (pop) (fail (pop))"), "");
}
