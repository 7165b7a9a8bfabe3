//! Chooses the plans that find a rule's new matches, at a cost that follows what is new.

use super::planner::{Plan, Planner};
use super::query::Query;
use super::{Epoch, Index, Rule, Search, Source};
use crate::tuning::{MAX_ATOMS_TO_START_FROM_EACH, TUPLES_PER_NEW_TUPLE};
use crate::{Error, Result};

/// A rule's plans, each made when it is first needed.
pub(crate) struct Plans {
    query: Query,
    /// One that starts from each atom's new tuples, and last one that starts from the top.
    plans: Vec<Option<Plan>>,
    chosen: Vec<usize>,
    seen: Epoch,
}

impl Plans {
    pub fn new(rule: &Rule, index: &mut Index, source: &impl Source) -> Result<Self> {
        let query = Query::new(rule, index, source).map_err(|error| match error {
            Error::Input(cause) if !rule.name().is_empty() => {
                Error::Input(format!("rule '{}': {cause}", rule.name()))
            }
            other => other,
        })?;
        Ok(Self { query, plans: Vec::new(), chosen: Vec::new(), seen: 0 })
    }

    /// Chooses the plans that find the matches with a tuple newer than `seen`, and asks the index
    /// for their keys.
    pub fn choose(&mut self, index: &mut Index, seen: Epoch) {
        self.chosen.clear();
        self.seen = seen;
        let atoms = &self.query.atoms;
        let (mut new, mut all) = (0, 0);
        for (place, atom) in atoms.iter().enumerate() {
            let relation = &index.relations[atom.relation];
            if relation.tuples.len == 0 {
                return self.chosen.clear();
            }
            let count = relation.tuples.len - relation.first_after(seen);
            self.chosen.extend((count > 0).then_some(place));
            (new, all) = (new + count, all + relation.tuples.len);
        }
        let is_mostly_new = new * TUPLES_PER_NEW_TUPLE > all;
        if new > 0 && (seen == 0 || is_mostly_new || atoms.len() > MAX_ATOMS_TO_START_FROM_EACH) {
            self.chosen.clear();
            self.chosen.push(atoms.len());
        }
        self.plans.resize_with(atoms.len() + 1, || None);
        for &place in &self.chosen {
            let start = (place < atoms.len()).then_some(place);
            let plan =
                self.plans[place].get_or_insert_with(|| Planner::plan(&self.query, start, index));
            for step in &plan.steps {
                step.key
                    .iter()
                    .for_each(|&k| index.relations[step.relation].keys[k].is_wanted = true);
            }
        }
    }

    /// The chosen searches. The index's keys must be up to date.
    pub fn searches<'a>(&'a self, index: &'a Index) -> impl Iterator<Item = Search<'a>> {
        let plans = self.chosen.iter().filter_map(|&place| self.plans[place].as_ref());
        plans.map(|plan| Search::new(plan, index, self.seen))
    }
}
