//! The commands that declare rules.

use std::sync::Arc;

use super::usage;
use crate::check::{Checker, Position, Terms};
use crate::error::Result;
use crate::lower::{self, Matching};
use crate::rulesets::{DeclaredRule, RulesetId};
use crate::scope::Scope;
use crate::syntax::{Form, options};

const RULE_OPTIONS: &[&str] =
    &[":ruleset NAME", ":name STRING", ":naive", ":unsafe-seminaive", ":no-decomp"];
const REWRITE_OPTIONS: &[&str] = &[":ruleset NAME", ":name STRING", ":when (FACT...)", ":subsume"];

/// A rule's options.
struct Settings<'a> {
    ruleset: RulesetId,
    name: Option<Arc<str>>,
    matching: Matching,
    conditions: Vec<Form<'a>>,
    subsumes: bool,
}

impl<'a> Settings<'a> {
    /// `allowed` has the usage of each option that the command takes.
    fn read(scope: &Scope, forms: &[Form<'a>], allowed: &[&'static str]) -> Result<Self> {
        let mut settings = Self {
            ruleset: RulesetId::default(),
            name: None,
            matching: Matching::SemiNaive,
            conditions: Vec::new(),
            subsumes: false,
        };
        for (key, values) in options(forms)? {
            match (key.text, values) {
                _ if !allowed.iter().any(|usage| usage.starts_with(key.text)) => {
                    return Err(key.bad_option(allowed));
                }
                (":ruleset", [name]) => {
                    settings.ruleset = scope.find_ruleset(name.name("a ruleset's name")?)?;
                }
                (":name", [name]) => {
                    settings.name = Some(name.string("a name")?.clone()).filter(|n| !n.is_empty());
                }
                (":when", [facts]) => settings.conditions = facts.list("a list of facts")?,
                (":subsume", []) => settings.subsumes = true,
                (":naive" | ":unsafe-seminaive", [])
                    if settings.matching != Matching::SemiNaive =>
                {
                    return Err(key
                        .form
                        .error("a rule is `:naive` or `:unsafe-seminaive`, not both"));
                }
                (":naive", []) => settings.matching = Matching::Naive,
                (":unsafe-seminaive", []) => settings.matching = Matching::UnsafeSemiNaive,
                // It only steers egglog's planner.
                (":no-decomp", []) => {}
                _ => return Err(key.bad_option(allowed)),
            }
        }
        Ok(settings)
    }

    fn lower(
        &self,
        scope: &mut Scope,
        terms: &mut Terms,
        command: Form,
        query_end: usize,
        direction: &'static str,
    ) -> Result<DeclaredRule> {
        let (ends, name) = ([query_end, terms.list.len()], self.name.clone());
        let rule =
            lower::rule(scope, terms, command, ends, self.matching, name.as_deref().unwrap_or(""))?;
        let ruleset = scope.rulesets.name(self.ruleset).clone();
        Ok(DeclaredRule { rule, name, direction, ruleset, place: command.place() })
    }

    fn add(&self, scope: &mut Scope, command: Form, rules: Vec<DeclaredRule>) -> Result<()> {
        // egglog names a rule by its text, in which each `_` has become a name of its own.
        let may_repeat = || self.name.is_none() && command.names().any(|name| name.text == "_");
        scope.rulesets.add(self.ruleset, may_repeat, rules)
    }
}

pub(super) fn rule(
    scope: &mut Scope,
    terms: &mut Terms,
    command: Form,
    rest: &[Form],
) -> Result<()> {
    let [facts, actions, rest @ ..] = rest else {
        return Err(usage(command, "(rule (FACT...) (ACTION...) OPTION...)"));
    };
    let settings = Settings::read(scope, rest, RULE_OPTIONS)?;
    let position = Position::Query { reads: settings.matching.reads() };
    let mut checker = Checker::new(scope, terms, command, position);
    statements(*facts, "facts")?.into_iter().try_for_each(|fact| checker.fact(fact))?;
    let query_end = checker.begin_actions();
    statements(*actions, "actions")?.into_iter().try_for_each(|action| checker.action(action))?;
    checker.finish()?;
    let rule = settings.lower(scope, terms, command, query_end, "")?;
    settings.add(scope, command, vec![rule])
}

/// A list of facts or of actions. Leaving out its own parentheses is a common slip.
fn statements<'a>(list: Form<'a>, what: &str) -> Result<Vec<Form<'a>>> {
    if list.as_head().is_some() {
        let written = list.place().summary(60);
        return Err(
            list.error(format!("a list of {what} has parentheses of its own: `({written})`"))
        );
    }
    list.list("a list in parentheses")
}

/// `rewrite`, or `birewrite` if it `goes_both_ways`.
pub(super) fn rewrite(
    scope: &mut Scope,
    terms: &mut Terms,
    command: Form,
    rest: &[Form],
    goes_both_ways: bool,
) -> Result<()> {
    let &[left, right, ref rest @ ..] = rest else {
        return Err(usage(command, &format!("({} EXPR EXPR OPTION...)", command.head("")?.text)));
    };
    let allowed = &REWRITE_OPTIONS[..REWRITE_OPTIONS.len() - usize::from(goes_both_ways)];
    let settings = Settings::read(scope, rest, allowed)?;
    let mut one_way = |from, to, direction| {
        let mut checker = Checker::new(scope, terms, command, Position::Query { reads: false });
        let matched = checker.expression(from)?;
        settings.conditions.iter().try_for_each(|&fact| checker.fact(fact))?;
        let query_end = checker.begin_actions();
        let built = checker.expression(to)?;
        checker.union(command, [matched, built])?;
        if settings.subsumes {
            checker.subsume_matched(from, matched)?;
        }
        checker.finish()?;
        settings.lower(scope, terms, command, query_end, direction)
    };
    let rules = if goes_both_ways {
        vec![one_way(left, right, "=>")?, one_way(right, left, "<=")?]
    } else {
        vec![one_way(left, right, "")?]
    };
    settings.add(scope, command, rules)
}
