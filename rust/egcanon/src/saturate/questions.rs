//! Finds matches without applying any.

use super::bound::check_names;
use super::{Rewrite, Rule};
use crate::error::poll;
use crate::matching::{Cursor, Matcher};
use crate::tuning::STEPS_PER_POLL;
use crate::{ClassId, EGraph, Result, Stop, Term, Value};

impl EGraph {
    /// Rebuilds, and gives each distinct match: its class, and then each variable's. With `root`,
    /// it gives only those in that class, and looks at no other.
    pub fn matches(
        &mut self,
        pattern: &Term,
        root: Option<ClassId>,
        stop: Stop,
    ) -> Result<Vec<ClassId>> {
        if pattern.variables.is_empty() && !self.has_subsumed() {
            let root = root.map(|root| self.known(root)).transpose()?;
            let found = self.lookup(pattern, &[], stop)?;
            return Ok(Vec::from_iter(
                found.filter(|&class| root.is_none_or(|root| self.find(root) == Some(class))),
            ));
        }
        // No variable can have the empty name, so it is free for the root.
        let rewrite = match root {
            None => Rewrite { lhs: pattern.clone(), ..Rewrite::default() },
            Some(root) => {
                let lhs = Term::leaf(Value::Class(root));
                let premises = vec![("".into(), pattern.clone()), ("".into(), lhs.clone())];
                Rewrite { lhs, premises, ..Rewrite::default() }
            }
        };
        let rule = rewrite.compile()?;
        let (words, first) =
            (self.find_matches(&rule, usize::MAX, stop)?, usize::from(root.is_some()));
        let matches = words.chunks_exact(rule.0.query.outputs.len());
        let found = matches.flat_map(|words| &words[first..=first + pattern.variables.len()]);
        Ok(found.copied().map(ClassId).collect())
    }

    /// Rebuilds, and says whether a rule's query has any match.
    pub fn has_match(&mut self, rule: &Rule, stop: Stop) -> Result<bool> {
        Ok(!self.find_matches(rule, 1, stop)?.is_empty())
    }

    /// The words of every match, or of at least `enough` of them.
    fn find_matches(&mut self, rule: &Rule, enough: usize, stop: Stop) -> Result<Vec<u32>> {
        let (query, mut ops) = (&rule.0.query, Vec::new());
        if rule.0.source.is_some() || self.proof_log().is_none() {
            check_names(rule, self)?;
        }
        self.rebuild(stop)?;
        for value in &rule.0.operators {
            let Some(op) = self.operators().find(value)? else { return Ok(Vec::new()) };
            ops.push(op);
        }
        let mut matcher =
            Matcher::new(query, &ops, rule.0.has_subsumed && self.has_subsumed(), self)?;
        self.update_index(stop)?;
        if !matcher.may_match(query, self) {
            return Ok(Vec::new());
        }
        let (workers, mut cursor) = (self.workers(), Cursor::default());
        matcher.choose(query, &rule.0.guesses, self.index_mut(), &workers)?;
        self.index_mut().update_keys(&workers)?;
        matcher.try_small(query, self, &mut cursor, enough as u64 - 1)?;
        let mut found = std::mem::take(&mut matcher.found);
        let is_enough = |found: &[u32]| found.len() / query.outputs.len() >= enough;
        if is_enough(&found) {
            return Ok(found);
        }
        matcher.plan_large(query, self, false)?;
        self.index_mut().update_keys(&workers)?;
        cursor.abandon();
        for search in matcher.large_searches(query, self.index()) {
            let mut starts = search.starts();
            while (cursor.is_under_way() || !starts.is_empty()) && !is_enough(&found) {
                let group = cursor.next(&search, self, &mut starts, &mut { STEPS_PER_POLL })?;
                group.map_or(Ok(()), |group| group.append_to(&mut found))?;
                poll(stop)?;
            }
        }
        Ok(found)
    }
}
