//! A graph's relations, kept up to date at a cost that follows what changed.

use std::ops::Range;

use hashbrown::HashMap;

use super::mentions::Mentions;
use super::{Layout, Relation, STRUCK, Schema};
use crate::support::bits::Bits;
use crate::support::workers::pieces;
use crate::tuning::{INDEX_GRAIN, MAX_ID_FILTER_BITS, SCANS_BEFORE_MENTIONS, TUPLES_PER_CHANGE};
use crate::{Result, Workers, memory};

/// Counts the updates of an index. Epoch 0 has no tuples.
pub(crate) type Epoch = u64;

/// A rebuilt e-graph, in terms of representatives.
pub(crate) trait Source: Sync {
    fn representative(&self, id: u32) -> u32;
    /// Whether every row of this class is subsumed, but for its leaves.
    fn is_pruned(&self, class: u32) -> bool;
    /// The class of a row and whether it is subsumed, if the graph has the row.
    fn look_up(&self, op: u32, children: &[u32]) -> Option<(u32, bool)>;
    /// The rows, dropped ones included.
    fn row_bound(&self) -> usize;
    /// Visits each live one of `rows`: its number, its operator, its class and children, and
    /// whether it is subsumed.
    fn scan_rows(
        &self,
        rows: Range<usize>,
        visit: impl FnMut(usize, u32, &[u32], bool) -> Result<()>,
    ) -> Result<()>;
}

/// Takes a relation's place, a row's class and children, and whether it is subsumed.
type AddRow<'a> = &'a mut dyn FnMut(usize, &[u32], bool) -> Result<()>;

/// What has happened to a graph since its index was last updated.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    /// The rows from here on are new.
    pub first_new_row: usize,
    /// Ids that stopped being representatives.
    pub merged: Vec<u32>,
    /// Classes whose tuples are to count as new, though their ids stand.
    pub touched: Vec<u32>,
    /// The operator and children of each row that was subsumed or deleted.
    pub hidden: Vec<(u32, Vec<u32>)>,
}

#[derive(Clone, Default)]
pub(crate) struct Index {
    pub relations: Vec<Relation>,
    /// For each relation, the last epoch that gave it a tuple, or 0 while it has none. It is apart
    /// from the relations so that an idle rule is passed over without a cache miss.
    pub grown_at: Vec<Epoch>,
    /// By operator and arity, the relations that copy those rows.
    copies: HashMap<(u32, usize), Vec<usize>>,
    classes: Option<usize>,
    /// The relations from here on have never been filled from the graph's rows.
    first_unfilled: usize,
    epoch: Epoch,
    /// The tuples of all relations, struck ones included.
    tuples: usize,
    /// The relations that have tuples pending.
    queued: Vec<usize>,
    /// The relation and number of each key that the next searches need and that is out of date.
    wanted: Vec<[usize; 2]>,
    mentions: Mentions,
    /// Scans of every tuple that found few to renew.
    wasted_scans: usize,
}

impl Index {
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn has_unfilled(&self) -> bool {
        self.relations[self.first_unfilled..].iter().any(|r| r.schema.layout != Layout::Table)
    }

    pub fn find(&self, schema: Schema) -> Option<usize> {
        if schema.layout == Layout::Classes {
            return self.classes;
        }
        let places = self.copies.get(&(schema.op, schema.arity))?;
        places.iter().copied().find(|&place| self.relations[place].schema == schema)
    }

    /// The place of a relation, which the next update fills if it is new. Each table is a new one.
    pub fn relation_for(&mut self, schema: Schema) -> usize {
        let known = (schema.layout != Layout::Table).then(|| self.find(schema)).flatten();
        if let Some(place) = known {
            return place;
        }
        let place = self.relations.len();
        self.relations.push(Relation::new(schema));
        self.grown_at.push(0);
        match schema.layout {
            Layout::Table => {}
            Layout::Classes => self.classes = Some(place),
            _ => self.copies.entry((schema.op, schema.arity)).or_default().push(place),
        }
        if schema.layout == Layout::Sorted {
            // Plans count on a `Sorted` relation's companion coming right after it.
            self.relation_for(Schema { layout: Layout::EachChild, ..schema });
        }
        place
    }

    /// Starts a new epoch. It returns the tables in which merges have changed some entries: those
    /// are left pending, since the caller must merge any that now have equal keys.
    pub fn update(
        &mut self,
        source: &impl Source,
        changes: &Changes,
        workers: &Workers,
    ) -> Result<Vec<usize>> {
        self.epoch += 1;
        let outcome = self.try_update(source, changes, workers);
        if outcome.is_err() {
            self.forget_rows();
        }
        outcome
    }

    fn try_update(
        &mut self,
        source: &impl Source,
        changes: &Changes,
        workers: &Workers,
    ) -> Result<Vec<usize>> {
        self.renew_changed(source, changes, workers)?;
        self.add_new_rows(source, changes.first_new_row, workers)?;
        self.queued.sort_unstable();
        self.queued.dedup();
        let is_table = |&place: &usize| self.relations[place].schema.layout == Layout::Table;
        let (tables, copies): (Vec<_>, Vec<_>) = self.queued.iter().copied().partition(is_table);
        self.commit(&copies, source, workers)?;
        changes.hidden.iter().try_for_each(|(op, children)| self.hide(*op, children, source))?;
        self.queued.clear();
        Ok(tables)
    }

    /// After a failed update, empties the copies of rows, which the next update fills again.
    #[cold]
    fn forget_rows(&mut self) {
        (self.first_unfilled, self.tuples, self.mentions) = (0, 0, Mentions::default());
        self.queued = (0..self.relations.len()).collect();
        for (place, relation) in self.relations.iter_mut().enumerate() {
            if relation.schema.layout != Layout::Table {
                relation.clear();
            }
            (relation.listed, relation.awaits_listing) = (0, false);
            self.mentions.fall_behind(place, relation);
            self.tuples += relation.tuples.len;
        }
    }

    fn commit(&mut self, places: &[usize], source: &impl Source, workers: &Workers) -> Result<()> {
        let (epoch, mut rest) = (self.epoch, self.relations.iter_mut());
        let (mut chosen, mut next) = (Vec::with_capacity(places.len()), 0);
        for &place in places {
            let Some(relation) = rest.nth(place - std::mem::replace(&mut next, place + 1)) else {
                break;
            };
            self.mentions.fall_behind(place, relation);
            self.tuples -= relation.tuples.len;
            chosen.push(relation);
        }
        each_relation(chosen, Relation::num_pending, workers, |relation, workers| {
            let may_prune = relation.schema.arity > 0 && !relation.schema.has_subsumed;
            relation.commit(epoch, |class| may_prune && source.is_pruned(class), workers)
        })?;
        for &place in places {
            self.tuples += self.relations[place].tuples.len;
            self.grown_at[place] = self.relations[place].grown_at();
        }
        Ok(())
    }

    /// Changes one relation in place, as part of the present epoch.
    pub fn edit<T>(&mut self, place: usize, edit: impl FnOnce(&mut Relation, Epoch) -> T) -> T {
        let relation = &mut self.relations[place];
        self.mentions.fall_behind(place, relation);
        self.tuples -= relation.tuples.len;
        let outcome = edit(relation, self.epoch);
        self.tuples += relation.tuples.len;
        self.grown_at[place] = relation.grown_at();
        outcome
    }

    /// Strikes out the tuples with these children that no longer stand for a row which may match.
    fn hide(&mut self, op: u32, children: &[u32], source: &impl Source) -> Result<()> {
        let children: Vec<u32> = children.iter().map(|&id| source.representative(id)).collect();
        let found = source.look_up(op, &children);
        for place in self.copies.get(&(op, children.len())).cloned().unwrap_or_default() {
            let schema = self.relations[place].schema;
            if schema.layout == Layout::EachChild {
                continue; // It only leads to the `Sorted` relation, which has the last word.
            }
            let kept = found.filter(|&(_, is_subsumed)| schema.has_subsumed || !is_subsumed);
            let is_stale = |class| kept.is_none_or(|(kept, _)| kept != class);
            let mut tuples = Vec::new();
            schema.push_tuples(&[&[0], &children[..]].concat(), &mut tuples)?;
            for tuple in tuples.chunks_exact(schema.width()) {
                self.edit(place, |relation, _| relation.strike(&tuple[1..], is_stale))?;
            }
        }
        Ok(())
    }

    /// Has the next [`update_keys`](Self::update_keys) bring a key up to date.
    #[inline]
    pub fn want(&mut self, place: usize, key: usize) {
        let relation = &mut self.relations[place];
        if relation.unlisted_in(key) > 0 && !relation.keys[key].is_wanted {
            relation.keys[key].is_wanted = true;
            self.wanted.push([place, key]);
        }
    }

    pub fn update_keys(&mut self, workers: &Workers) -> Result<()> {
        let unlisted = |&[place, key]: &[usize; 2]| self.relations[place].unlisted_in(key);
        if workers.shares(self.wanted.iter().map(unlisted).sum(), INDEX_GRAIN) {
            let mut wanted = Vec::new();
            for Relation { tuples, keys, .. } in &mut self.relations {
                wanted.extend(keys.iter_mut().filter(|key| key.is_wanted).map(|k| (k, &*tuples)));
            }
            workers.try_map(wanted.into_iter(), |(key, tuples)| key.update(tuples))?;
        }
        for &[place, key] in &self.wanted {
            self.relations[place].update_key(key)?;
        }
        self.wanted.clear();
        Ok(())
    }

    fn add_new_rows(
        &mut self,
        source: &impl Source,
        first_new: usize,
        workers: &Workers,
    ) -> Result<()> {
        let first = if self.has_unfilled() { 0 } else { first_new };
        let first_unfilled = std::mem::replace(&mut self.first_unfilled, self.relations.len());
        let (copies, classes, len) = (&self.copies, self.classes, source.row_bound() - first);
        let route = |rows: Range<usize>, add: AddRow| {
            let mut last: ((u32, usize), &[usize]) = ((0, usize::MAX), &[]);
            source.scan_rows(
                first + rows.start..first + rows.end,
                |number, op, row, is_subsumed| {
                    let head = (op, row.len() - 1);
                    if last.0 != head {
                        last = (head, copies.get(&head).map_or(&[], Vec::as_slice));
                    }
                    let wanted = last.1.iter().copied().chain(classes);
                    let mut wanted =
                        wanted.filter(|&at| number >= first_new || at >= first_unfilled);
                    wanted.try_for_each(|place| add(place, row, is_subsumed))
                },
            )
        };
        let (relations, queued) = (&mut self.relations, &mut self.queued);
        if !workers.shares(len, INDEX_GRAIN) {
            return route(0..len, &mut |place, row, is_subsumed| {
                let Relation { schema, pending, .. } = &mut relations[place];
                if is_subsumed && !schema.has_subsumed {
                    return Ok(());
                } else if pending.is_empty() {
                    queued.push(place);
                }
                schema.push_tuples(row, pending)
            });
        }
        let found = workers.try_map(pieces(len, workers.round_grain(len)), |rows| {
            let mut found: Vec<Vec<u32>> = memory::filled(relations.len(), Vec::new())?;
            route(rows, &mut |place, row, is_subsumed| match relations[place].schema {
                schema if is_subsumed && !schema.has_subsumed => Ok(()),
                schema => schema.push_tuples(row, &mut found[place]),
            })?;
            Ok(found)
        })?;
        for (place, relation) in relations.iter_mut().enumerate() {
            relation.queue(found.iter().map(|found| &found[place][..]))?;
            queued.extend((!relation.pending.is_empty()).then_some(place));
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
        let changed = changes.merged.iter().chain(&changes.touched).copied();
        let count = changes.merged.len() + changes.touched.len();
        if count == 0 {
            return Ok(());
        }
        let is_small = count * TUPLES_PER_CHANGE < self.tuples;
        self.wasted_scans = if is_small { self.wasted_scans + 1 } else { self.wasted_scans / 2 };
        if is_small && self.wasted_scans > SCANS_BEFORE_MENTIONS {
            self.mentions.update(&mut self.relations)?;
            // In the order of their places, as a scan finds them: a table's merge may tell.
            let mut found = Vec::new();
            for id in changed {
                for [relation, place] in self.mentions.of(id) {
                    let tuples = &self.relations[relation].tuples;
                    let holds_id = |tuple: &[u32]| tuple[0] != STRUCK && tuple.contains(&id);
                    if place < tuples.len && holds_id(tuples.get(place)) {
                        memory::push(&mut found, [relation, place])?;
                    }
                }
            }
            found.sort_unstable();
            found.dedup();
            self.queued.extend(found.chunk_by(|a, b| a[0] == b[0]).map(|run| run[0][0]));
            return found
                .into_iter()
                .try_for_each(|[at, place]| self.relations[at].renew(place, find));
        }
        // A bit for each changed id. Only very large ids share one, and those are checked again.
        let bits = (changed.clone().max().unwrap_or(0) as usize + 1).min(MAX_ID_FILTER_BITS);
        let mut filter = Bits::with_len(bits)?;
        changed.for_each(|id| _ = filter.insert(id as usize % MAX_ID_FILTER_BITS));
        let is_changed = |&id: &u32| {
            filter.contains(id as usize % MAX_ID_FILTER_BITS)
                && (bits.max(id as usize + 1) < MAX_ID_FILTER_BITS
                    || find(id) != id
                    || changes.touched.binary_search(&id).is_ok())
        };
        let renew =
            |relation: &mut Relation, workers: &_| relation.renew_all(is_changed, find, workers);
        let relations = self.relations.iter_mut().filter(|relation| relation.tuples.len > 0);
        each_relation(relations.collect(), |relation| relation.tuples.len, workers, renew)?;
        let places = 0..self.relations.len();
        self.queued.extend(places.filter(|&place| !self.relations[place].pending.is_empty()));
        Ok(())
    }
}

/// Threads take a relation each, but share one that is more than a thread's part of the work.
fn each_relation(
    relations: Vec<&mut Relation>,
    size: impl Fn(&Relation) -> usize,
    workers: &Workers,
    work: impl Fn(&mut Relation, &Workers) -> Result<()> + Sync,
) -> Result<()> {
    let total: usize = relations.iter().map(|relation| size(relation)).sum();
    let alone = workers.for_work(0, INDEX_GRAIN);
    if !workers.shares(total, INDEX_GRAIN) {
        return relations.into_iter().try_for_each(|relation| work(relation, &alone));
    }
    let (large, small): (Vec<_>, Vec<_>) =
        relations.into_iter().partition(|relation| size(relation) * workers.threads() > total);
    large.into_iter().try_for_each(|relation| work(relation, workers))?;
    workers.try_map(small.into_iter(), |relation| work(relation, &alone)).map(drop)
}
