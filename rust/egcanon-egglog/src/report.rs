//! What each rule has cost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use crate::rulesets::DeclaredRule;
use crate::scope::Scope;

/// A rule's work over a program's life, that which `pop` undid included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleReport {
    /// Its `:name`, or else how its text begins.
    pub name: String,
    /// The default ruleset's name is empty.
    pub ruleset: String,
    /// The line that it starts on.
    pub line: usize,
    /// How many matches it had.
    pub matches: u64,
    /// The time spent searching for them and applying them.
    pub seconds: f64,
}

/// Matches and seconds by rule, beyond those that the current graph has counted.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    rules: Vec<(Arc<DeclaredRule>, u64, f64)>,
    /// Each rule's place in `rules`, by its address.
    places: HashMap<usize, usize>,
}

impl Tally {
    /// Adds the work that `scope` has counted since it was `earlier`.
    pub fn add(&mut self, scope: &Scope, earlier: Option<&Scope>) {
        for declared in scope.rulesets.rules() {
            let now = scope.graph.rule_stats(&declared.rule);
            let then =
                earlier.map(|scope| scope.graph.rule_stats(&declared.rule)).unwrap_or_default();
            let place = *self.places.entry(Arc::as_ptr(declared).addr()).or_insert_with(|| {
                self.rules.push((declared.clone(), 0, 0.0));
                self.rules.len() - 1
            });
            self.rules[place].1 += now.matches - then.matches;
            self.rules[place].2 += now.seconds - then.seconds;
        }
    }

    /// The costliest first.
    pub fn into_reports(mut self) -> Vec<RuleReport> {
        self.rules.sort_by(|a, b| b.2.total_cmp(&a.2));
        let report = |(rule, matches, seconds): (Arc<DeclaredRule>, u64, f64)| RuleReport {
            name: rule.title(),
            ruleset: rule.ruleset.to_string(),
            line: rule.place.source.line_of(rule.place.span.start),
            matches,
            seconds,
        };
        self.rules.into_iter().map(report).collect()
    }
}

/// The matches and the seconds of the rules that share a name.
fn totals(rules: &[RuleReport], name: fn(&RuleReport) -> &str) -> BTreeMap<&str, (u64, f64)> {
    let mut totals = BTreeMap::<_, (u64, f64)>::new();
    for rule in rules {
        let total = totals.entry(name(rule)).or_default();
        *total = (total.0 + rule.matches, total.1 + rule.seconds);
    }
    totals
}

/// What `(print-stats)` prints.
pub(crate) fn as_text(rules: &[RuleReport]) -> String {
    let mut text = String::from("Overall statistics:\n");
    for RuleReport { name, seconds, matches, .. } in rules.iter().rev() {
        text += &format!("Rule {name}: search and apply {seconds:.3}s, num matches {matches}\n");
    }
    for (name, (_, seconds)) in totals(rules, |rule| &rule.ruleset) {
        text += &format!("Ruleset {name}: search {seconds:.3}s\n");
    }
    text
}

/// What `(print-stats :file ...)` writes, under egglog's keys.
pub(crate) fn as_json(rules: &[RuleReport]) -> String {
    let object = |name: fn(&RuleReport) -> &str, show: fn((u64, f64)) -> String| {
        let member = |(name, total): (&str, _)| {
            let escape = |c: char| match c {
                '"' | '\\' | ..' ' => format!("\\u{:04x}", c as u32),
                _ => c.into(),
            };
            format!("\"{}\":{}", name.chars().map(escape).collect::<String>(), show(total))
        };
        totals(rules, name).into_iter().map(member).collect::<Vec<_>>().join(",")
    };
    let time = |(_, seconds): (u64, f64)| {
        let time = Duration::from_secs_f64(seconds.max(0.0));
        format!(r#"{{"secs":{},"nanos":{}}}"#, time.as_secs(), time.subsec_nanos())
    };
    format!(
        r#"{{"num_matches_per_rule":{{{}}},"search_and_apply_time_per_rule":{{{}}},"search_and_apply_time_per_ruleset":{{{}}}}}"#,
        object(|rule| &rule.name, |(matches, _)| matches.to_string()),
        object(|rule| &rule.name, time),
        object(|rule| &rule.ruleset, time),
    )
}
