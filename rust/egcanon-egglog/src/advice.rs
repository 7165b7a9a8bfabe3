//! What to tell someone who used a name that means nothing here.

/// Longer names get no suggestion, since comparing two takes the product of their lengths.
const MAX_COMPARED_LENGTH: usize = 100;

/// The message for an unknown name. `what` says what was wanted, and `known` lists those.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    if let Some(reason) = unsupported(name) {
        return format!("`{name}` {reason}");
    }
    match nearest(name, known) {
        Some(near) => format!("unknown {what} `{name}`; did you mean `{near}`?"),
        None => format!("unknown {what} `{name}`"),
    }
}

/// Why a name from egglog's proofs, its extensions or its older versions doesn't work.
fn unsupported(name: &str) -> Option<&'static str> {
    Some(match name {
        "prove"
        | "prove-exists"
        | ":internal-proof-func"
        | ":internal-proof-names"
        | ":internal-container-rebuild"
        | ":internal-term-constructor" => "belongs to egglog's proofs, which egcanon doesn't have",
        "for" | "with-ruleset" | "set-cost" | "with-dynamic-cost" | "let-scheduler"
        | "run-with" | "back-off" | "multi-extract" | "keep-best" | "get-size!"
        | "unstable-fresh!" | "print-table-stats" | "primitive" | "Rational" | "rational"
        | "Maybe" | "Either" => {
            "is an extension from egglog-experimental, which egcanon doesn't have"
        }
        "define" => "is from an older egglog: write `(let NAME EXPR)`",
        "declare" => "is from an older egglog: write `(constructor NAME () SORT)`",
        "query-extract" => "is from an older egglog: write `(extract EXPR)`",
        "simplify" => "is from an older egglog: add the term, run the schedule, then `extract`",
        "calc" => "is from an older egglog: add the terms, then `run` with `:until`",
        "print" | "print-table" => "is from an older egglog: write `(print-function NAME)`",
        "set-option" => "is from an older egglog: delete the command",
        ":default" => "is from an older egglog: give the function its values with `set`",
        ":on_merge" => "is from an older egglog: move its actions to a rule",
        _ => return None,
    })
}

/// The name that is fewest edits away, if that is few for the name's length.
fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |name: &str| name.to_lowercase().chars().collect::<Vec<_>>();
    let wanted = letters(name);
    let allowed = (wanted.len() + 1) / 3;
    known
        .filter(|&other| other != name && other.len().max(name.len()) <= MAX_COMPARED_LENGTH)
        .map(|other| (edits(&wanted, &letters(other)), other))
        .filter(|&(edits, other)| edits <= allowed || other.strip_prefix('$') == Some(name))
        .min()
        .map(|(_, other)| other)
}

/// How many insertions, deletions, replacements and swaps of neighbours turn `a` into `b`.
fn edits(a: &[char], b: &[char]) -> usize {
    let mut rows = [vec![0; b.len() + 1], (0..=b.len()).collect(), vec![0; b.len() + 1]];
    for i in 0..a.len() {
        let [before, last, next] = &mut rows;
        next[0] = i + 1;
        for j in 0..b.len() {
            next[j + 1] = (last[j] + usize::from(a[i] != b[j])).min(last[j + 1].min(next[j]) + 1);
            if i > 0 && j > 0 && (a[i], a[i - 1]) == (b[j - 1], b[j]) {
                next[j + 1] = next[j + 1].min(before[j - 1] + 1);
            }
        }
        rows.rotate_left(1);
    }
    rows[1][b.len()]
}

/// "1 argument", "2 arguments".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
