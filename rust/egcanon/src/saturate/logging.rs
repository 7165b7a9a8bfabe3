//! Writes a rewrite's applications in the proof log.
//!
//! The log knows only patterns. So a rule with expressions is logged as the plain rule that it came
//! to for that match: each `let` is its leaf, and what the expressions read are further premises.

use super::bound::Bound;
use super::conditions::Compiled;
use super::source::Source;
use crate::egraph::proof_log::Entry;
use crate::egraph::{Input, LoggedRule};
use crate::{Access, ClassId, EGraph, Error, Pattern, PatternNode, Result, Term, Value};

/// The entry for a match, if there is a log. `built` is the right side that a callback made.
#[inline]
pub(super) fn entry(
    graph: &mut EGraph,
    rule: &Bound,
    found: &[u32],
    built: Option<&Term>,
) -> Result<Option<Entry>> {
    let (Some(_), Some(source)) = (graph.proof_log(), &rule.rule.0.source) else { return Ok(None) };
    let found = &found[..=source.variables.len() + source.num_classes_named];
    if let (Some(&rule), Some(log)) = (rule.logged.get(), graph.proof_log_mut()) {
        return Ok(Some(Entry::Rewrite { rule, built: None, at: log.push_words(found)? }));
    }
    let over_ids = |pattern: &Pattern| pattern.map_ops(|op| rule.ops[op as usize].0);
    let premises = source.premises.iter().map(|(variable, pattern)| (*variable, over_ids(pattern)));
    let mut instance = Instance { source, words: found.to_vec(), premises: premises.collect() };
    instance.add_what_was_read(graph)?;
    let rhs =
        built.or(source.rhs.as_ref()).map(|rhs| instance.right_side(graph, rhs)).transpose()?;
    let Instance { words, premises, .. } = instance;
    let (own, built) = if built.is_some() { (None, rhs) } else { (rhs, None) };
    let logged =
        LoggedRule::new(rule.rule.name(), over_ids(&source.lhs), own, premises, source.is_guarded)?;
    let Some(log) = graph.proof_log_mut() else { return Ok(None) };
    let place = log.place_of(logged);
    if built.is_none() && words.len() == found.len() && source.condition.arguments.is_empty() {
        _ = rule.logged.set(place);
    }
    let built_place = built.is_some().then_some(log.built.len() as u32);
    log.built.extend(built);
    Ok(Some(Entry::Rewrite { rule: place, built: built_place, at: log.push_words(&words)? }))
}

struct Instance<'a> {
    source: &'a Source,
    /// The matched class, and then each variable's.
    words: Vec<u32>,
    premises: Vec<(u32, Pattern)>,
}

fn variable(number: usize) -> Result<Pattern> {
    let mut pattern = Pattern::default();
    pattern.push_variable(number as u32).map(|_| pattern)
}

impl Instance<'_> {
    fn add_what_was_read(&mut self, graph: &EGraph) -> Result<()> {
        let Compiled { expression, arguments } = &self.source.condition;
        for &number in arguments {
            if let Some(op) = graph.snapshot().constants.get(self.words[1 + number]) {
                let mut leaf = Pattern::default();
                leaf.push_row(op, &[])?;
                self.premises.push((number as u32, leaf));
            }
        }
        for &input in expression.inputs() {
            if let Input::Same(a, b) = input
                && self.words[1 + arguments[a]] == self.words[1 + arguments[b]]
            {
                self.premises.push((arguments[a] as u32, variable(arguments[b])?));
            }
        }
        Ok(())
    }

    fn right_side(&mut self, graph: &mut EGraph, rhs: &Term) -> Result<Pattern> {
        let mut pattern = Pattern::default();
        for node in rhs.pattern.nodes() {
            let (value, children) = match node {
                PatternNode::Row { op, children } => (rhs.operators[op as usize].clone(), children),
                PatternNode::Variable(variable) => {
                    let name = &rhs.variables[variable as usize];
                    let Some(Compiled { expression, arguments }) = self.source.binding(name) else {
                        pattern
                            .push_variable(self.source.number(name).unwrap_or_default() as u32)?;
                        continue;
                    };
                    let classes =
                        Vec::from_iter(arguments.iter().map(|&v| ClassId(self.words[1 + v])));
                    let value = expression.evaluate(&mut Access::Read(graph), &classes)?;
                    (
                        value.ok_or_else(|| {
                            Error::Failed(format!("`let` lost the value of ?{name}"))
                        })?,
                        &[][..],
                    )
                }
            };
            if let Value::Class(class) = value {
                // A premise that always holds is what binds the new variable.
                let number = self.words.len() - 1;
                self.words.push(class.0);
                self.premises.push((number as u32, variable(number)?));
                pattern.push_variable(number as u32)?;
            } else {
                pattern.push_row(graph.operators_mut().intern(&value)?.0, children)?;
            }
        }
        Ok(pattern)
    }
}
