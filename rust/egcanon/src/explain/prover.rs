//! Explanations from a growing graph's proof log.

use super::closure::Node;
use super::explanation::{Explanation, Reason};
use super::facts::Facts;
use super::search::prove;
use crate::egraph::proof_log::{Entry, Log};
use crate::egraph::spelling::Term;
use crate::error::{poll, refuse};
use crate::support::hash::Hasher;
use crate::tuning::PROOF_POLL_INTERVAL;
use crate::{Pattern, PatternNode};
use crate::{Result, Stop, memory};

/// Explains the equalities of one graph. It replays the graph's log only as far as a question
/// needs, and goes on from there at the next, so it must always be given the same graph's log.
///
/// ```
/// use egcanon::explain::{Prover, Reason, Term};
/// use egcanon::{EGraph, Pattern, Workers};
///
/// let mut graph = EGraph::new(&[], Workers::default())?;
/// graph.keep_proofs()?;
/// let mut add = |text: &str| graph.add_term(&text.parse()?, &[], &mut || false);
/// let (a, b, fa, fb) = (add("a")?, add("b")?, add("(f a)")?, add("(f b)")?);
/// graph.union_because(a, b, Some(7))?;
///
/// // A lone variable stands for the term of the class id that it is bound to.
/// let (mut left, mut right) = (Pattern::default(), Pattern::default());
/// left.push_variable(0)?;
/// right.push_variable(1)?;
/// let log = graph.proof_log().unwrap();
/// let bound = [Term::Id(fa.0), Term::Id(fb.0)];
/// let why = Prover::default().explain(log, [&left, &right], &bound, &mut || false)?.unwrap();
/// assert_eq!(why.reasons(), [Reason::Given(Some(7))].into());
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Default)]
pub struct Prover {
    /// None at first, and after an error that may have left it half changed.
    replay: Option<Replay>,
}

impl Prover {
    /// Proves that two terms are equal, or gives None if the log doesn't show it.
    ///
    /// Variable `i` stands for `bound[i]`.
    pub fn explain(
        &mut self,
        log: &Log,
        terms: [&Pattern; 2],
        bound: &[Term],
        stop: Stop,
    ) -> Result<Option<Explanation>> {
        terms.iter().try_for_each(|term| term.check("a term", bound.len()))?;
        let mut replay = self.replay.take().map_or_else(|| Replay::new(log, stop), Ok)?;
        let bindings = bound.iter().map(|&term| replay.named_node(log, term, stop));
        let bindings = bindings.collect::<Result<Vec<Node>>>()?;
        let left = replay.term_node(log, terms[0], &bindings, stop)?;
        let sides = [left, replay.term_node(log, terms[1], &bindings, stop)?];
        let are_equal = replay.advance_until_equal(log, sides, stop)?;
        let facts = &self.replay.insert(replay).facts;
        are_equal.then(|| prove(facts, Some(log), sides, stop)).transpose()
    }

    /// Proves the two leaves of the graph's last [contradiction](crate::Error::Contradiction) equal.
    pub fn explain_contradiction(
        &mut self,
        log: &Log,
        constants: [u32; 2],
        stop: Stop,
    ) -> Result<Option<Explanation>> {
        let mut replay = self.replay.take().map_or_else(|| Replay::new(log, stop), Ok)?;
        let left = replay.exact_node(log, constants[0], &[], stop)?;
        let sides = [left, replay.exact_node(log, constants[1], &[], stop)?];
        // The graph doesn't hold what it refused, so this replay is not kept.
        if !replay.advance_until_equal(log, sides, stop)? {
            log.refused.iter().try_for_each(|&entry| replay.apply(log, entry, stop))?;
        }
        let are_equal = replay.facts.closure.are_equal(sides[0], sides[1]);
        are_equal.then(|| prove(&replay.facts, Some(log), sides, stop)).transpose()
    }
}

/// The closure of a log's first entries. It has only the terms that they and the questions mention.
struct Replay {
    facts: Facts,
    entries_done: usize,
    /// For each of the log's definitions, its node once it was needed.
    defined: Vec<Option<Node>>,
    /// The nodes of the log's first spelled terms.
    spelled: Vec<Node>,
    /// Buffers for one rule application.
    witnesses: Vec<Node>,
    placed: Vec<Node>,
    children: Vec<Node>,
}

impl Replay {
    fn new(log: &Log, stop: Stop) -> Result<Self> {
        Ok(Self {
            facts: Facts::of_image(&log.start, Hasher::random(), stop)?,
            entries_done: 0,
            defined: Vec::new(),
            spelled: Vec::new(),
            witnesses: Vec::new(),
            placed: Vec::new(),
            children: Vec::new(),
        })
    }

    fn advance_until_equal(&mut self, log: &Log, [a, b]: [Node; 2], stop: Stop) -> Result<bool> {
        while !self.facts.closure.are_equal(a, b) {
            let Some(&entry) = log.entries.get(self.entries_done) else { return Ok(false) };
            self.apply(log, entry, stop)?;
            self.entries_done += 1;
            if (self.entries_done as u32).is_multiple_of(PROOF_POLL_INTERVAL) {
                poll(stop)?;
            }
        }
        Ok(true)
    }

    fn apply(&mut self, log: &Log, entry: Entry, stop: Stop) -> Result<()> {
        match entry {
            Entry::Union { a, b, reason } => {
                let (a, b) = (self.named_node(log, a, stop)?, self.named_node(log, b, stop)?);
                self.facts.equate(a, b, Reason::Given(reason))?;
            }
            Entry::Fold { op, arity, value, at } => {
                let constants = &log.words[at..at + arity as usize];
                let leaves = constants.iter().map(|&leaf| self.exact_node(log, leaf, &[], stop));
                let leaves = leaves.collect::<Result<Vec<Node>>>()?;
                let row = self.exact_node(log, op, &leaves, stop)?;
                let value = self.exact_node(log, value, &[], stop)?;
                self.facts.equate(row, value, Reason::Fold)?;
            }
            Entry::Rewrite { rule, built, at } => self.apply_rule(log, rule, built, at, stop)?,
        }
        self.facts.closure.propagate(stop)
    }

    fn apply_rule(
        &mut self,
        log: &Log,
        index: u32,
        built: Option<u32>,
        at: usize,
        stop: Stop,
    ) -> Result<()> {
        let rule = &log.rules[index as usize];
        self.witnesses.clear();
        for &class in &log.words[at + 1..][..rule.num_variables()] {
            let node = self.id_node(log, class, stop)?;
            self.witnesses.push(node);
        }
        let left = self.place(log, rule.lhs())?;
        let right = self.place(log, log.right_side(index, built))?;
        if self.facts.closure.are_equal(left, right) {
            return Ok(());
        }
        for (variable, premise) in rule.premises() {
            let root = self.place(log, premise)?;
            if !self.facts.closure.are_equal(self.witnesses[*variable as usize], root) {
                refuse!("the proof log applies rule {:?} before its premise holds", rule.name());
            }
        }
        self.facts.apply_rule([left, right], index, built, &self.witnesses)
    }

    /// Finds a node that is congruent to each row of the pattern, and returns the root's.
    fn place(&mut self, log: &Log, pattern: &Pattern) -> Result<Node> {
        self.placed.clear();
        memory::reserve(&mut self.placed, pattern.len())?;
        for node in pattern.nodes() {
            let placed = match node {
                PatternNode::Variable(variable) => self.witnesses[variable as usize],
                PatternNode::Row { op, children } => {
                    self.children.clear();
                    self.children.extend(children.iter().map(|&child| self.placed[child as usize]));
                    let commutes = log.start.is_commutative(op);
                    let witness =
                        self.facts.closure.congruent_node(op, commutes, &self.children)?;
                    memory::push(&mut self.witnesses, witness)?;
                    witness
                }
            };
            self.placed.push(placed);
        }
        Ok(self.placed[pattern.len() - 1])
    }

    fn exact_node(&mut self, log: &Log, op: u32, children: &[Node], stop: Stop) -> Result<Node> {
        let node = self.facts.closure.exact_node(op, log.start.is_commutative(op), children)?;
        self.facts.closure.propagate(stop)?;
        Ok(node)
    }

    fn term_node(&mut self, log: &Log, term: &Pattern, bound: &[Node], stop: Stop) -> Result<Node> {
        let mut nodes: Vec<Node> = memory::with_capacity(term.len())?;
        for node in term.nodes() {
            nodes.push(match node {
                PatternNode::Variable(variable) => bound[variable as usize],
                PatternNode::Row { op, children } => {
                    let children = memory::collected(children.iter().map(|&c| nodes[c as usize]))?;
                    self.exact_node(log, op, &children, stop)?
                }
            });
        }
        Ok(nodes[term.len() - 1])
    }

    fn named_node(&mut self, log: &Log, term: Term, stop: Stop) -> Result<Node> {
        let index = match term {
            Term::Id(id) => return self.id_node(log, id, stop),
            Term::Spelled(index) => index as usize,
        };
        let rows = &log.spellings.terms.rows;
        if index >= rows.len() {
            refuse!("the proof log has spelled no term {index}");
        }
        // Children come first, so this recurses only once.
        for next in self.spelled.len() as u32..=index as u32 {
            let children = rows.children(next).iter().map(|&c| self.named_node(log, c, stop));
            let children = children.collect::<Result<Vec<Node>>>()?;
            let node = self.exact_node(log, rows.op(next), &children, stop)?;
            memory::push(&mut self.spelled, node)?;
        }
        Ok(self.spelled[index])
    }

    /// A class id's node, or else the index of the definition that it must be made from.
    fn known(&self, log: &Log, id: u32) -> Result<std::result::Result<Node, usize>> {
        if let Some(index) = log.definition(id) {
            return Ok(self.defined.get(index).copied().flatten().ok_or(index));
        }
        match log.start.dense()?.to_dense(id) {
            Some(dense) => Ok(Ok(self.facts.class_node(dense))),
            None => refuse!("class {id} has no row"),
        }
    }

    /// The node for the term that a class id was issued for.
    fn id_node(&mut self, log: &Log, id: u32, stop: Stop) -> Result<Node> {
        let mut pending = Vec::new();
        loop {
            let next = pending.last().copied().unwrap_or(id);
            let index = match self.known(log, next)? {
                Ok(node) if pending.pop().is_none() => return Ok(node),
                Ok(_) => continue,
                Err(index) => index,
            };
            let (waiting, mut children) = (pending.len(), Vec::new());
            for &child in log.children_of(index) {
                match self.known(log, child)? {
                    Ok(node) => memory::push(&mut children, node)?,
                    Err(_) => memory::push(&mut pending, child)?,
                }
            }
            if pending.len() == waiting {
                let missing = log.ids.len().saturating_sub(self.defined.len());
                memory::reserve(&mut self.defined, missing)?;
                self.defined.resize(log.ids.len(), None);
                self.defined[index] =
                    Some(self.exact_node(log, log.ops[index], &children, stop)?);
            }
        }
    }
}
