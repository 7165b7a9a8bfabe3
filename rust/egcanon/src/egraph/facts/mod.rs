//! Constants and an analysis's values, and how they follow rows and merges.

mod access;
mod retries;
mod spread;

use hashbrown::HashMap;

use self::retries::Retries;
use super::EGraph;
use super::adding::Origin;
use super::analysis::{AnyFolder, AnyValues};
use super::merging::Cause;
use super::proof_log::Entry;
use crate::ids::{ClassId, Leader, Row};
use crate::{Error, Result, memory};

#[derive(Clone, Default)]
pub(super) struct Facts {
    folder: Option<Box<dyn AnyFolder>>,
    /// For a representative, the least operator among its constant leaves.
    constants: HashMap<ClassId, u32>,
    values: Option<Box<dyn AnyValues>>,
    /// Constants that have met in a class, and are yet to be compared.
    met: Vec<[u32; 2]>,
    /// Absorbed ids whose values are yet to be joined, and whether each was the surviving leader's.
    absorbed: Vec<(ClassId, bool)>,
    /// Classes whose parents all need a new look.
    changed: Vec<ClassId>,
    /// Merged classes in which only the losers' parents do. Those are among `rewritten`.
    mixed: Vec<ClassId>,
    rewritten: Vec<Row>,
    /// With this many rows in the graph, a rebuild is interrupted rather than fold any more.
    pub row_limit: Option<usize>,
    /// Rows that need a look in any case.
    queued: Vec<Row>,
    /// Representatives whose constant or value changed, while a rule with a callback wants to know.
    pub touched: Option<Vec<u32>>,
    retries: Retries,
}

/// A row's operator, its children's constants, and the leaf that it folds to.
struct Fold {
    op: u32,
    constants: Vec<u32>,
    value: u32,
}

impl Facts {
    pub fn reserve_merges(&mut self, merges: usize) -> Result<()> {
        memory::reserve(&mut self.met, merges)?;
        memory::reserve(&mut self.absorbed, merges)?;
        memory::reserve(&mut self.changed, merges)?;
        memory::reserve(&mut self.mixed, merges)
    }

    /// Follows a merge as far as that needs no callback.
    pub fn merge(&mut self, loser: ClassId, winner: ClassId) {
        let (kept, absorbed) = (loser.min(winner), loser.max(winner));
        if self.values.is_some() {
            self.absorbed.push((absorbed, absorbed == winner));
        }
        let [of_loser, of_winner] = [loser, winner].map(|id| self.constants.get(&id).copied());
        let Some(constant) = of_loser.into_iter().chain(of_winner).min() else { return };
        self.constants.remove(&absorbed);
        if self.constants.insert(kept, constant) != Some(constant) {
            self.touch(kept);
        }
        if of_winner != Some(constant) {
            self.changed.push(kept);
        } else if of_loser != Some(constant) {
            self.mixed.push(kept);
        }
        if let (Some(a), Some(b)) = (of_loser, of_winner)
            && a != b
        {
            self.met.push([a.min(b), a.max(b)]);
        }
    }

    pub fn note_rewritten(&mut self, rows: impl ExactSizeIterator<Item = Row>) -> Result<()> {
        memory::reserve(&mut self.rewritten, rows.len())?;
        self.rewritten.extend(rows);
        Ok(())
    }

    fn touch(&mut self, class: ClassId) {
        self.touched.iter_mut().for_each(|touched| touched.push(class.0));
    }

    /// The constants of two classes, if they are unequal.
    pub fn clash(&self, a: ClassId, b: ClassId) -> Result<Option<[u32; 2]>> {
        match [a, b].map(|id| self.constants.get(&id)) {
            [Some(&a), Some(&b)] if !self.are_equal(a, b)? => Ok(Some([a, b])),
            _ => Ok(None),
        }
    }

    fn are_equal(&self, a: u32, b: u32) -> Result<bool> {
        self.folder.as_ref().filter(|_| a != b).map_or(Ok(true), |folder| folder.are_equal(a, b))
    }

    fn is_constant_leaf(&self, op: u32, arity: usize) -> bool {
        arity == 0 && self.folder.as_ref().is_some_and(|folder| folder.is_constant(op))
    }

    fn fold(&mut self, op: u32, children: &[ClassId]) -> Result<Option<Fold>> {
        let is_constant = |child| self.constants.contains_key(child);
        let folds = !children.is_empty() && children.iter().all(is_constant);
        let Some(folder) = self.folder.as_mut().filter(|_| folds) else { return Ok(None) };
        let constants = memory::collected(children.iter().map(|child| self.constants[child]))?;
        Ok(folder.fold(op, &constants)?.map(|value| Fold { op, constants, value }))
    }
}

impl EGraph {
    fn facts(&mut self) -> &mut Facts {
        self.classes.facts.get_or_insert_default()
    }

    pub(super) fn has_analysis(&self) -> bool {
        self.classes.facts.as_ref().is_some_and(|facts| facts.values.is_some())
    }

    pub(crate) fn has_folder(&self) -> bool {
        self.classes.facts.as_ref().is_some_and(|facts| facts.folder.is_some())
    }

    /// Whether a class has a constant. A staged one has none.
    #[inline]
    pub(crate) fn has_constant(&self, class: Leader) -> bool {
        self.classes.facts.as_ref().is_some_and(|facts| {
            let id = self.classes.least.get(class.0 as usize);
            id.is_some_and(|id| facts.constants.contains_key(id))
        })
    }

    /// Whether a new row would be a constant, or might fold to one.
    #[inline]
    pub(crate) fn may_fold(&self, op: u32, children: &[Leader]) -> bool {
        self.classes.facts.as_ref().is_some_and(|facts| {
            let is_constant = |&child: &Leader| self.has_constant(child);
            facts.is_constant_leaf(op, children.len())
                || (!children.is_empty() && children.iter().all(is_constant))
        })
    }

    /// Works out the facts of the row whose children are in `self.leaders`, and only then lets
    /// `add` add it, so that a callback's failure adds nothing.
    pub(super) fn add_with_facts(
        &mut self,
        op: u32,
        add: impl FnOnce(&mut Self) -> Result<Row>,
    ) -> Result<Row> {
        self.join_values()?;
        let children = memory::collected(self.leaders.iter().map(|&child| self.id_of(child)))?;
        let facts = self.facts();
        let fold = facts.fold(op, &children)?;
        if let Some(values) = &mut facts.values {
            values.clear_made();
            values.make(op, &children)?;
        }
        let row = add(self)?;
        let (class, facts) = (self.class_of(row), self.facts());
        facts.values.iter_mut().try_for_each(|values| values.assign(0, class).map(drop))?;
        if facts.is_constant_leaf(op, children.len()) {
            facts.constants.insert(class, op);
        }
        if let Some(fold) = fold {
            self.join_fold(class, &fold).inspect_err(|_| self.facts().queued.push(row))?;
        }
        Ok(row)
    }

    /// Joins a class to the leaf that one of its rows folds to, unless their types differ.
    fn join_fold(&mut self, class: ClassId, fold: &Fold) -> Result<()> {
        let Fold { op, value, ref constants } = *fold;
        let leaf =
            self.insert(value, std::iter::empty::<fn(&Self) -> Leader>(), Origin::Derived)?;
        let (class, leaf) = (self.leader_of_id(class.0), self.leader_of(leaf));
        let sorts = self.classes.sorts.as_ref();
        if sorts.and_then(|sorts| sorts.mismatch(self.id_of(class), self.id_of(leaf))).is_some() {
            return Ok(());
        }
        let log = self.log.as_mut().filter(|_| class != leaf);
        let at = log.map(|log| log.push_words(constants)).transpose()?;
        let entry = at.map(|at| Entry::Fold { op, arity: constants.len() as u32, value, at });
        self.unite(class, leaf, Cause { rule: None, entry }).map(drop)
    }

    /// Refuses a batch of unions that would bring unequal constants together.
    pub(super) fn check_constants_of(&mut self, unions: &[[u32; 2]]) -> Result<()> {
        let Some(facts) = self.classes.facts.as_ref().filter(|f| f.folder.is_some()) else {
            return Ok(());
        };
        let has_constant = |class| facts.constants.contains_key(&class);
        let Some((place, constants)) =
            self.first_clash(unions, has_constant, |a, b| facts.clash(a, b))?
        else {
            return Ok(());
        };
        let refused = unions[..=place].iter().map(Entry::union_of_ids);
        self.log.iter_mut().for_each(|log| log.refused = refused.clone().collect());
        Err(Error::Contradiction { constants, rule: None })
    }
}
