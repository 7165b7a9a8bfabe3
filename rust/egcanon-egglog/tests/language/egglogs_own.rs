//! The programs of egglog's own test suite, from the folder that `EGCANON_EGGLOG` names. It has
//! them in `tests/`, and in `sizes.json` what egglog's `(print-size)` gives at the end of each.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};

use egcanon_egglog::{ErrorKind, Files, Options};

use crate::{new_program, scratch};

/// The [`cost`] of all that egglog 3.0.0 prints for each program that prints terms. Those whose
/// output depends on the order of their rules, or has times in it, are left out.
const COSTS: &[(&str, i64)] = &[
    ("container-rebuild.egg", 9),
    ("fibonacci-demand.egg", 114),
    ("hidden_print_size.egg", 2),
    ("include.egg", 42),
    ("internal_let.egg", 4),
    ("intersection.egg", 17),
    ("interval.egg", 1),
    ("map.egg", 4),
    ("print-function.egg", 91),
    ("proof-extract-cost.egg", 5),
    ("python_array_optimize.egg", 804),
    ("stresstest_large_expr.egg", 2621775),
    ("taylor51.egg", 15556376800593),
    ("tricky-type-checking.egg", 40),
    ("uf-extraction.egg", 1),
    ("use-at-in-string.egg", 1),
    ("web-demo/antiunify.egg", 8),
    ("web-demo/combinators.egg", 7),
    ("web-demo/cyk.egg", 2179),
    ("web-demo/eqsolve.egg", 6),
    ("web-demo/fusion.egg", 2),
    ("web-demo/herbie-tutorial.egg", 7),
    ("web-demo/levenshtein-distance.egg", 3),
    ("web-demo/path.egg", 42),
    ("web-demo/pathproof.egg", 153),
    ("web-demo/prims.egg", 27),
    ("web-demo/subsume.egg", 22),
    ("web-demo/typecheck.egg", 14),
    ("web-demo/unification-points-to.egg", 46),
];

/// With their rules shuffled, egglog itself ends a table of these up to five rows apart.
const ORDER_MATTERS: [&str; 3] =
    ["eggcc-2mm.egg", "eggcc-extraction.egg", "factoring-multisets.egg"];

fn folder() -> Option<PathBuf> {
    let Some(folder) = std::env::var_os("EGCANON_EGGLOG").filter(|path| !path.is_empty()) else {
        // The harness hides what `eprintln!` prints in a test that passes.
        let notice = b"skipped: EGCANON_EGGLOG doesn't name a folder of egglog's programs\n";
        std::io::stderr().write_all(notice).unwrap();
        return None;
    };
    // A relative path starts at the repository's root.
    Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder))
}

/// Parentheses, strings and words, without comments.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.trim_start().chars().next() {
        text = text.trim_start();
        let mut is_escaped = true;
        let closes_string = |c| {
            c == '"' && !is_escaped || {
                is_escaped = c == '\\' && !is_escaped;
                false
            }
        };
        let length = match first {
            '(' | ')' => Some(1),
            ';' => text.find('\n'),
            '"' => text.find(closes_string).map(|quote| quote + 1),
            _ => text.find(|c: char| c.is_whitespace() || "();".contains(c)),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        tokens.extend((first != ';').then_some(token));
    }
    tokens
}

/// The sum of the printed terms' costs, which is the same however ties between terms are broken.
fn cost(program: &str, printed: &str) -> i64 {
    let free =
        ["(", ")", "vec-of", "vec-empty", "set-of", "multiset-of", "map-of", "pair", "from-string"];
    let mut costs: HashMap<_, _> = free.into_iter().map(|word| (word, 0)).collect();
    // A fraction's two strings are one literal, and a function's name is none.
    costs.extend([("bigrat", -1), ("unstable-fn", -1)]);
    let (program, mut declared) = (tokens(program), Vec::new());
    for (place, &token) in program.iter().enumerate() {
        match token {
            "(" => {
                declared.push(program[place + 1 + usize::from(program[place + 1] == "constructor")])
            }
            ")" => drop(declared.pop()),
            ":cost" => {
                costs.insert(declared.last().unwrap(), program[place + 1].parse().unwrap());
            }
            _ => {}
        }
    }
    tokens(printed).iter().map(|token| costs.get(token).unwrap_or(&1)).sum()
}

/// What is wrong with one program's run.
fn compare(folder: &Path, name: &str, expected: &BTreeMap<String, usize>) -> Result<(), String> {
    let text = std::fs::read_to_string(folder.join("tests").join(name)).unwrap();
    let mut program = new_program();
    let writes_files = text.contains(":file");
    let directory = if writes_files { scratch("egglogs_own") } else { folder.into() };
    program.set_files(Files::Within(directory.clone()));
    let options = Options { file: Some(name), ..Options::default() };
    let printed = program.run_with(&text, options).map_err(|error| error.to_string())?;

    let sizes: BTreeMap<_, _> = program.sizes().unwrap().into_iter().collect();
    let differences = expected.iter().filter(|(table, size)| sizes.get(*table) != Some(size));
    let differences: Vec<_> =
        differences.map(|(table, size)| (table, size, sizes.get(table))).collect();
    let allowed = if ORDER_MATTERS.contains(&name) { 5 } else { 0 };
    let is_near = |(table, size): (_, &usize)| size.abs_diff(expected[table]) <= allowed;
    if !sizes.keys().eq(expected.keys()) || !sizes.iter().all(is_near) {
        return Err(format!("{name}: (table, egglog's size, ours): {differences:?}"));
    }
    if let Some(&(_, theirs)) = COSTS.iter().find(|(program, _)| *program == name)
        && cost(&text, &printed) != theirs
    {
        return Err(format!(
            "{name}: the terms cost {}, and egglog's {theirs}",
            cost(&text, &printed)
        ));
    }
    for written in directory.read_dir().unwrap().map(Result::unwrap).filter(|_| writes_files) {
        if std::fs::read(written.path()).ok()
            != std::fs::read(folder.join(written.file_name())).ok()
        {
            return Err(format!("{name}: {} differs from egglog's", written.path().display()));
        }
    }
    Ok(())
}

#[test]
fn programs_end_with_egglogs_sizes_and_costs() {
    let Some(folder) = folder() else { return };
    let sizes = std::fs::read(folder.join("sizes.json")).unwrap();
    let sizes: BTreeMap<String, BTreeMap<String, usize>> = serde_json::from_slice(&sizes).unwrap();
    assert!(COSTS.iter().all(|(name, _)| sizes.contains_key(*name)));
    let faults = sizes.iter().filter_map(|(name, sizes)| compare(&folder, name, sizes).err());
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn ill_typed_programs_are_refused() {
    let Some(folder) = folder() else { return };
    let paths: Vec<_> = folder.join("tests/fail-typecheck").read_dir().unwrap().collect();
    assert!(!paths.is_empty());
    for path in paths.into_iter().map(|entry| entry.unwrap().path()) {
        let outcome = new_program().run(&std::fs::read_to_string(&path).unwrap());
        let error = outcome.expect_err(&path.to_string_lossy());
        assert!(error.kind == ErrorKind::Input && error.line > 0, "{}: {error}", path.display());
    }
}
