//! Saturation straight from its definition. It shares only `Pattern` and `LoggedRule` with the engine.

use std::collections::{BTreeMap, BTreeSet};

use crate::egraph::LoggedRule as Rule;
use crate::{Pattern, PatternNode};

type Bindings = BTreeMap<u32, u32>;

#[derive(Default)]
pub struct Naive {
    pub commutative: Vec<u32>,
    /// Folds this operator over these leaves, which stand for 0, 1 and so on, by [`fold`].
    pub folding: Option<(u32, std::ops::Range<u32>)>,
    pub rows: BTreeMap<(u32, Vec<u32>), u32>,
    parents: Vec<u32>,
}

pub fn fold(leaves: &std::ops::Range<u32>, constants: &[u32]) -> u32 {
    leaves.start + constants.iter().map(|c| c - leaves.start).sum::<u32>() % leaves.len() as u32
}

impl Naive {
    pub fn new(commutative: &[u32], folding: Option<(u32, std::ops::Range<u32>)>) -> Self {
        Self { commutative: commutative.to_vec(), folding, ..Self::default() }
    }

    pub fn find(&self, mut id: u32) -> u32 {
        while self.parents[id as usize] != id {
            id = self.parents[id as usize];
        }
        id
    }

    pub fn union(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }

    fn key(&self, op: u32, children: impl Iterator<Item = u32>) -> (u32, Vec<u32>) {
        let mut children: Vec<u32> = children.map(|child| self.find(child)).collect();
        if self.commutative.contains(&op) {
            children.sort_unstable();
        }
        (op, children)
    }

    fn add_row(&mut self, op: u32, children: impl Iterator<Item = u32>) -> u32 {
        let fresh = self.parents.len() as u32;
        self.parents.push(fresh);
        *self.rows.entry(self.key(op, children)).or_insert(fresh)
    }

    pub fn add(&mut self, term: &Pattern, bindings: &Bindings) -> u32 {
        let mut classes: Vec<u32> = Vec::new();
        for node in term.nodes() {
            classes.push(match node {
                PatternNode::Variable(variable) => bindings[&variable],
                PatternNode::Row { op, children } => {
                    self.add_row(op, children.iter().map(|&child| classes[child as usize]))
                }
            });
        }
        classes[term.len() - 1]
    }

    pub fn rebuild(&mut self) {
        loop {
            let before = self.rows.clone();
            for ((op, children), class) in std::mem::take(&mut self.rows) {
                let (key, class) = (self.key(op, children.into_iter()), self.find(class));
                let equal = *self.rows.entry(key).or_insert(class);
                self.union(equal, class);
            }
            self.fold_once();
            if self.rows == before && self.rows.values().all(|&class| self.find(class) == class) {
                return;
            }
        }
    }

    fn fold_once(&mut self) {
        let Some((folded, leaves)) = self.folding.clone() else { return };
        let constants = self.rows.iter().filter(|((op, c), _)| leaves.contains(op) && c.is_empty());
        let constants: Bindings = constants.map(|((op, _), &c)| (self.find(c), *op)).collect();
        for ((op, children), class) in self.rows.clone() {
            let known: Option<Vec<u32>> =
                children.iter().map(|c| constants.get(c).copied()).collect();
            if let Some(known) = known.filter(|known| op == folded && !known.is_empty()) {
                let leaf = self.add_row(fold(&leaves, &known), std::iter::empty());
                self.union(leaf, class);
            }
        }
    }

    pub fn classes(&self) -> BTreeSet<u32> {
        self.rows.values().copied().collect()
    }

    /// The ways to extend `known` so that the pattern's `node` matches `class`.
    fn extend(&self, pattern: &Pattern, node: u32, class: u32, known: &Bindings) -> Vec<Bindings> {
        let (op, nodes) = match pattern.node(node as usize) {
            PatternNode::Variable(variable) => {
                let mut known = known.clone();
                let fits = *known.entry(variable).or_insert(class) == class;
                return Vec::from_iter(fits.then_some(known));
            }
            PatternNode::Row { op, children } => (op, children),
        };
        let mut found = BTreeSet::new();
        for ((_, children), _) in self
            .rows
            .range((op, vec![])..(op + 1, vec![]))
            .filter(|&((_, children), &of)| of == class && children.len() == nodes.len())
        {
            let is_free = self.commutative.contains(&op);
            for order in if is_free { orders(children) } else { vec![children.clone()] } {
                found.extend(nodes.iter().zip(order).fold(vec![known.clone()], |all, (&n, c)| {
                    all.iter().flat_map(|known| self.extend(pattern, n, c, known)).collect()
                }));
            }
        }
        found.into_iter().collect()
    }

    pub fn matches(&self, rule: &Rule) -> Vec<(u32, Bindings)> {
        let anywhere = |pattern: &Pattern, known: &Bindings| -> Vec<(u32, Bindings)> {
            let root = pattern.len() as u32 - 1;
            let at = |class| {
                self.extend(pattern, root, class, known).into_iter().map(move |b| (class, b))
            };
            self.classes().into_iter().flat_map(at).collect()
        };
        let mut found = anywhere(rule.lhs(), &Bindings::new());
        for (subject, pattern) in rule.premises() {
            let joined = found.iter().flat_map(|(root, known)| {
                anywhere(pattern, known).into_iter().filter_map(|(class, mut known)| {
                    (*known.entry(*subject).or_insert(class) == class).then_some((*root, known))
                })
            });
            found = joined.collect();
        }
        found
    }

    pub fn iterate(&mut self, rules: &[Rule]) {
        let found: Vec<_> = rules.iter().map(|rule| (rule, self.matches(rule))).collect();
        for (rule, matches) in found {
            for (root, bindings) in matches {
                let class = self.add(rule.rhs().unwrap(), &bindings);
                self.union(root, class);
            }
        }
        self.rebuild();
    }
}

fn orders(items: &[u32]) -> Vec<Vec<u32>> {
    let with_last = |at: usize| {
        let rest = [&items[..at], &items[at + 1..]].concat();
        orders(&rest).into_iter().map(move |order| [order, vec![items[at]]].concat())
    };
    if items.is_empty() { vec![vec![]] } else { (0..items.len()).flat_map(with_last).collect() }
}
