//! The relations that rules have asked for, kept up to date at a cost that follows what changed.

use std::iter::repeat_n;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::Rule;
use super::chains::Chains;
use super::relation::Relation;
use super::schema::{Layout, STRUCK, Schema};
use crate::support::workers::pieces;
use crate::tuning::{INDEX_GRAIN, MAX_REMEMBERED_RULES, SCANS_BEFORE_MENTIONS, TUPLES_PER_CHANGE};
use crate::{Error, Result, Workers, memory};

/// Counts the updates of an index. Epoch 0 has no tuples.
pub(crate) type Epoch = u64;

/// A rebuilt e-graph, in terms of representatives.
pub(crate) trait Source: Sync {
    fn is_commutative(&self, op: u32) -> bool;
    fn representative(&self, id: u32) -> u32;
    /// Whether one of the graph's rows isn't subsumed.
    fn is_matchable(&self, op: u32, children: &[u32]) -> bool;
    /// The rows, dropped ones included.
    fn row_bound(&self) -> usize;
    /// Visits each live one of `rows`: its number, its operator, its class and children.
    fn visit_rows(
        &self,
        rows: Range<usize>,
        visit: impl FnMut(usize, u32, &[u32]) -> Result<()>,
    ) -> Result<()>;
}

/// What has happened to a graph since its index was last updated.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    /// The rows from here on are new.
    pub first_new_row: usize,
    /// Ids that stopped being representatives.
    pub merged: Vec<u32>,
    /// Classes whose tuples are to count as new, though their ids stand.
    pub touched: Vec<u32>,
}

#[derive(Clone)]
pub(crate) struct Index {
    pub(super) relations: Vec<Relation>,
    places: HashMap<Schema, usize>,
    /// The relations from here on have never been filled.
    first_empty: usize,
    epoch: Epoch,
    /// The last epoch whose matches each rule has applied in full.
    seen: HashMap<Rule, Epoch>,
    mentions: Mentions,
    /// Scans of every tuple that found few to renew.
    wasted_scans: usize,
}

/// For each class id, the places of the tuples that hold it. An entry goes stale when its
/// relation is compacted, so each is checked before use.
#[derive(Clone, Default)]
struct Mentions {
    chains: Chains,
    /// The relation and place of each item.
    tuples: Vec<[u32; 2]>,
}

impl Index {
    pub fn new() -> Self {
        Self {
            relations: Vec::new(),
            places: HashMap::new(),
            first_empty: 0,
            epoch: 0,
            seen: HashMap::new(),
            mentions: Mentions::default(),
            wasted_scans: 0,
        }
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn seen_by(&self, rule: &Rule) -> Epoch {
        self.seen.get(rule).copied().unwrap_or(0)
    }

    pub fn remember<'a>(&mut self, rules: impl Iterator<Item = (&'a Rule, Epoch)>) {
        if self.seen.len() > MAX_REMEMBERED_RULES {
            self.seen.clear();
        }
        self.seen.extend(rules.map(|(rule, epoch)| (rule.clone(), epoch)));
    }

    /// The place of a relation, which the next update fills if it is new.
    pub(super) fn relation_for(&mut self, schema: Schema) -> Result<usize> {
        if let Some(&place) = self.places.get(&schema) {
            return Ok(place);
        }
        // A `Sorted` relation's companion comes right after it.
        let companion = Schema { layout: Layout::EachChild, ..schema };
        let place = self.relations.len();
        memory::reserve(&mut self.relations, 2)?;
        self.places.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.places.insert(schema, place);
        self.relations.push(Relation::new(schema));
        self.relations.extend((schema.layout == Layout::Sorted).then(|| Relation::new(companion)));
        Ok(place)
    }

    /// Starts a new epoch. After an error, the index is fit only to be dropped.
    pub fn update(
        &mut self,
        source: &impl Source,
        changes: &Changes,
        workers: &Workers,
    ) -> Result<()> {
        self.epoch += 1;
        self.renew_changed(source, changes, workers)?;
        self.add_new_rows(source, changes.first_new_row, workers)?;
        let epoch = self.epoch;
        each_relation(&mut self.relations, Relation::num_pending, workers, |relation, workers| {
            let Schema { op, layout, .. } = relation.schema;
            let has_rows = !matches!(layout, Layout::EachChild | Layout::Classes);
            let is_matchable = |tuple: &[u32]| !has_rows || source.is_matchable(op, &tuple[1..]);
            relation.commit(epoch, is_matchable, workers)
        })
    }

    /// Brings up to date the keys that the next searches want.
    pub fn update_keys(&mut self, workers: &Workers) -> Result<()> {
        let (mut wanted, mut work) = (Vec::new(), 0);
        for Relation { tuples, keys, .. } in &mut self.relations {
            for key in keys.iter_mut().filter(|key| key.is_wanted) {
                work += tuples.len - key.chains.len();
                wanted.push((key, &*tuples));
            }
        }
        let workers = workers.for_work(work, INDEX_GRAIN);
        workers.try_map(wanted.into_iter(), |(key, tuples)| key.update(tuples)).map(drop)
    }

    fn add_new_rows(
        &mut self,
        source: &impl Source,
        first_new: usize,
        workers: &Workers,
    ) -> Result<()> {
        let first_empty = std::mem::replace(&mut self.first_empty, self.relations.len());
        let first = if first_empty < self.relations.len() { 0 } else { first_new };
        let (places, len) = (&self.places, source.row_bound() - first);
        let classes = places.get(&Schema::CLASSES).copied();
        let route = |rows: Range<usize>, add: &mut dyn FnMut(usize, &[u32]) -> Result<()>| {
            let mut last = (Schema::CLASSES, None);
            source.visit_rows(first + rows.start..first + rows.end, |number, op, row| {
                if (last.0.op, last.0.width()) != (op, row.len()) || last.0 == Schema::CLASSES {
                    let schema = Schema::of(op, row.len() - 1, source.is_commutative(op));
                    last = (schema, places.get(&schema).copied());
                }
                let companion = last.1.filter(|_| last.0.layout == Layout::Sorted).map(|p| p + 1);
                let wanted = [last.1, companion, classes].into_iter().flatten();
                let mut wanted = wanted.filter(|&at| number >= first_new || at >= first_empty);
                wanted.try_for_each(|place| add(place, row))
            })
        };
        let relations = &mut self.relations;
        if !workers.shares(len, INDEX_GRAIN) {
            return route(0..len, &mut |place, row| {
                let Relation { schema, pending, .. } = &mut relations[place];
                schema.push_tuples(row, pending)
            });
        }
        let found = workers.try_map(pieces(len, workers.round_grain(len)), |rows| {
            let mut found: Vec<Vec<u32>> = memory::filled(relations.len(), Vec::new())?;
            route(rows, &mut |at, row| relations[at].schema.push_tuples(row, &mut found[at]))?;
            Ok(found)
        })?;
        for (place, relation) in relations.iter_mut().enumerate() {
            relation.queue(found.iter().map(|found| &found[place][..]))?;
        }
        Ok(())
    }

    /// Renews the tuples that hold a merged or touched id. A scan finds the same ones as the
    /// mentions do, and is cheaper while few updates in a row have been small.
    fn renew_changed(
        &mut self,
        source: &impl Source,
        changes: &Changes,
        workers: &Workers,
    ) -> Result<()> {
        let find = |id| source.representative(id);
        let merged = changes.merged.iter();
        let count = changes.merged.len() + changes.touched.len();
        let tuples: usize = self.relations.iter().map(|relation| relation.tuples.len).sum();
        if count == 0 {
            return Ok(());
        }
        let is_small = count * TUPLES_PER_CHANGE < tuples;
        self.wasted_scans = if is_small { self.wasted_scans + 1 } else { 0 };
        if self.wasted_scans > SCANS_BEFORE_MENTIONS {
            self.mentions.update(&mut self.relations)?;
            for id in merged.chain(changes.touched.iter()).copied() {
                for item in self.mentions.chains.items(id) {
                    let [relation, place] = self.mentions.tuples[item].map(|n| n as usize);
                    let tuples = &self.relations[relation].tuples;
                    let holds_id = |tuple: &[u32]| tuple[0] != STRUCK && tuple.contains(&id);
                    if place < tuples.len && holds_id(tuples.get(place)) {
                        self.relations[relation].renew(place, find)?;
                    }
                }
            }
            return Ok(());
        }
        let touched: HashSet<u32> = changes.touched.iter().copied().collect();
        let is_changed = |&id: &u32| find(id) != id || touched.contains(&id);
        let renew =
            |relation: &mut Relation, workers: &_| relation.renew_all(is_changed, find, workers);
        each_relation(&mut self.relations, |relation| relation.tuples.len, workers, renew)
    }
}

/// Threads take a relation each, but share one that is more than a thread's part of the work.
fn each_relation(
    relations: &mut [Relation],
    size: impl Fn(&Relation) -> usize,
    workers: &Workers,
    work: impl Fn(&mut Relation, &Workers) -> Result<()> + Sync,
) -> Result<()> {
    let total: usize = relations.iter().map(&size).sum();
    let alone = workers.for_work(0, INDEX_GRAIN);
    if !workers.shares(total, INDEX_GRAIN) {
        return relations.iter_mut().try_for_each(|relation| work(relation, &alone));
    }
    let (large, small): (Vec<_>, Vec<_>) =
        relations.iter_mut().partition(|relation| size(relation) * workers.threads() > total);
    large.into_iter().try_for_each(|relation| work(relation, workers))?;
    workers.try_map(small.into_iter(), |relation| work(relation, &alone)).map(drop)
}

impl Mentions {
    fn update(&mut self, relations: &mut [Relation]) -> Result<()> {
        let words: usize = relations.iter().map(|relation| relation.tuples.words.len()).sum();
        if self.tuples.len() > 2 * words {
            *self = Self::default();
            relations.iter_mut().for_each(|relation| relation.listed = 0);
        }
        for (number, Relation { tuples, listed, .. }) in (0..).zip(relations) {
            let (first, width) = (std::mem::replace(listed, tuples.len), tuples.width);
            let ids = &tuples.words[first * width..];
            if self.tuples.len() + ids.len() >= u32::MAX as usize {
                return Err(Error::OutOfMemory);
            } else if !ids.is_empty() {
                memory::reserve(&mut self.tuples, ids.len())?;
                self.chains.extend(ids)?;
                let places = (first..tuples.len).flat_map(|place| repeat_n(place as u32, width));
                self.tuples.extend(places.map(|place| [number, place]));
            }
        }
        Ok(())
    }
}
