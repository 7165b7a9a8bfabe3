//! Any text runs as egglog commands, or gets an error with a place in it, and the program is usable
//! afterwards.

#![no_main]

use egcanon::Workers;
use egcanon_egglog::{ErrorKind, Options, Program};

/// With these, short texts get past the unknown names and into the type checker.
const DECLARATIONS: &str = "
    (datatype* (M (Z) (N i64) (A M M) (L V)) (sort V (Vec M)))
    (sort S (Set M)) (sort F (UnstableFn (M) M))
    (relation R (M)) (function f (M) i64 :merge (max old new))
    (let $g (A (N 1) (L (vec-of (Z))))) (R $g) (set (f $g) 2)";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut program = Program::new(Workers::new(1)).unwrap();
    program.run(DECLARATIONS).unwrap();
    // A count of polls, unlike a time limit, ends a run at the same place each time.
    let mut polls = 0;
    let mut stop = || {
        polls += 1;
        polls > 40
    };
    let options = Options { max_rows: Some(500), stop: Some(&mut stop), ..Options::default() };
    if let Err(error) = program.run_with(text, options)
        && error.kind == ErrorKind::Input
    {
        assert!((1..=text.split(['\n', '\r']).count()).contains(&error.line), "{error}");
        assert!((1..=text.chars().count()).contains(&error.column), "{error}");
    }
    assert_eq!(program.run("(extract 1)").unwrap(), "1\n");
    program.sizes().unwrap();
});
