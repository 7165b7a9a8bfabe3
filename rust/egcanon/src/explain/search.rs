//! From paths in the proof forest to lemmas about terms.

use hashbrown::HashMap;

use super::closure::Node;
use super::drafts::Drafts;
use super::explanation::{Explanation, Inference, Part, Reason, TermId};
use super::facts::Facts;
use super::instance::{Application, Instance};
use super::paths::{Hop, Paths, Via};
use super::terms::{Anchored, Terms};
use crate::egraph::proof_log::Log;
use crate::error::{poll, refuse};
use crate::support::rows::insert;
use crate::tuning::{IN_PLACE_PROOF_WORK, PROOF_POLL_INTERVAL, SHORT_PROOF_WORK};
use crate::{Result, Stop, memory};

/// How closely a proof keeps to the forest.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A lemma for each edge. It is near-linear in size, but rewrites subterms back and forth.
    EveryEdge,
    /// Congruence edges in a row become one, so each child goes straight to where it is needed.
    Direct,
    /// Each rule is also applied to the term as it stands. That is most often the shortest, but
    /// shares less, and may go in circles.
    InPlace,
}

/// Two terms to be proved equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Goal {
    sides: [Anchored; 2],
    /// Whether their children are equal. If not, the path between their anchors is followed.
    are_congruent: bool,
}

/// A proof that two nodes of one class are equal: the shortest of a few tries.
pub(super) fn prove(
    facts: &Facts,
    log: Option<&Log>,
    sides: [Node; 2],
    stop: Stop,
) -> Result<Explanation> {
    let mut search = Search {
        facts,
        log,
        terms: Terms::new(&facts.closure)?,
        paths: Paths::new(&facts.closure.edges),
        style: Style::Direct,
        drafts: Drafts::default(),
        claimed: HashMap::new(),
        rewrites: HashMap::new(),
        open: Vec::new(),
        work: 0,
    };
    let mut found = Vec::new();
    found.extend(search.attempt(sides, true, Style::Direct, SHORT_PROOF_WORK, stop)?);
    if log.is_some_and(|log| !log.rules.is_empty()) {
        let limit = IN_PLACE_PROOF_WORK.saturating_mul(search.work).min(SHORT_PROOF_WORK);
        for forward in [true, false] {
            found.extend(search.attempt(sides, forward, Style::InPlace, limit, stop)?);
        }
    }
    if found.is_empty() {
        found.extend(search.attempt(sides, true, Style::EveryEdge, usize::MAX, stop)?);
    }
    match found.into_iter().min_by(|a, b| a.num_steps().total_cmp(&b.num_steps())) {
        Some(shortest) => Ok(shortest),
        None => refuse!("the proof log is circular"),
    }
}

struct Search<'a> {
    facts: &'a Facts,
    log: Option<&'a Log>,
    terms: Terms<'a>,
    paths: Paths<'a>,
    style: Style,
    drafts: Drafts,
    claimed: HashMap<Goal, Part>,
    /// The terms and the lemma of each rule application that was used as it was recorded.
    rewrites: HashMap<u32, ([Anchored; 2], Part)>,
    open: Vec<(Goal, u32)>,
    work: usize,
}

impl Search<'_> {
    /// Works from the left side if `forward`. None if that passes the limit, or is circular.
    fn attempt(
        &mut self,
        sides: [Node; 2],
        forward: bool,
        style: Style,
        limit: usize,
        stop: Stop,
    ) -> Result<Option<Explanation>> {
        (self.style, self.drafts, self.work) = (style, Drafts::default(), 0);
        self.claimed.clear();
        self.rewrites.clear();
        self.open.clear();
        let sides = sides.map(Anchored::from);
        let mut whole = self.equality(oriented(sides, forward))?;
        if !forward {
            let plain = self.plain(sides)?;
            whole = self.drafts.add(plain, Inference::Chain, &[whole.read(false)])?;
        }
        let mut goals = 0u32;
        while let Some((goal, lemma)) = self.open.pop() {
            goals = goals.wrapping_add(1);
            if self.work > limit {
                return Ok(None);
            } else if goals.is_multiple_of(PROOF_POLL_INTERVAL) {
                poll(stop)?;
            }
            if goal.are_congruent {
                self.prove_by_children(goal.sides, lemma)?;
            } else {
                self.prove_by_path(goal.sides, lemma)?;
            }
        }
        self.drafts.finish(whole, &self.terms, self.facts)
    }

    fn plain(&mut self, [left, right]: [Anchored; 2]) -> Result<[TermId; 2]> {
        Ok([self.terms.plain(left)?, self.terms.plain(right)?])
    }

    /// The lemma for a goal, which is proved later. None if the two are the same term.
    fn claim(&mut self, sides: [Anchored; 2], are_congruent: bool) -> Result<Option<Part>> {
        let plain = self.plain(sides)?;
        if plain[0] == plain[1] {
            return Ok(None);
        }
        let ascends = sides[0] < sides[1];
        let key = Goal { sides: oriented(sides, ascends), are_congruent };
        if let Some(known) = self.claimed.get(&key) {
            return Ok(Some(known.read(ascends)));
        }
        let part = self.drafts.claim(plain)?;
        insert(&mut self.claimed, key, part.read(ascends))?;
        memory::push(&mut self.open, (Goal { sides, are_congruent }, part.lemma))?;
        Ok(Some(part))
    }

    /// As `claim`, with a lemma for a term and itself too.
    fn equality(&mut self, sides: [Anchored; 2]) -> Result<Part> {
        let plain = self.plain(sides)?;
        self.claim(sides, false)?.map_or_else(|| self.drafts.add(plain, Inference::Chain, &[]), Ok)
    }

    fn prove_by_path(&mut self, [left, right]: [Anchored; 2], lemma: u32) -> Result<()> {
        let mut hops = self.paths.between(self.terms.anchor(left), self.terms.anchor(right))?;
        self.work += 1 + hops.len();
        // Two rows of one of the image's classes are one step apart, not two.
        hops.dedup_by(|next, hop| {
            let in_one_class =
                self.image_class(hop).is_some_and(|c| self.image_class(next) == Some(c));
            hop.to = if in_one_class { next.to } else { hop.to };
            in_one_class
        });
        let (mut chain, mut current, mut is_on_path) = (Vec::new(), left, true);
        for hop in hops {
            if self.style == Style::EveryEdge {
                chain.extend(self.claim([current, hop.from.into()], true)?);
                current = hop.from.into();
            }
            let ends = [hop.from, hop.to].map(Anchored::from);
            let ([start, end], part) = match hop.via {
                Via::Congruence if self.style != Style::EveryEdge => continue,
                Via::Congruence => (ends, self.claim(ends, true)?),
                Via::Jump => (ends, self.claim(ends, false)?),
                Via::Equation(index) => self.rewrite(index, hop, current)?,
            };
            chain.extend(self.claim([current, start], true)?);
            chain.extend(part);
            current = end;
            // A lone variable that was bound in place leads to another node, and so another path.
            is_on_path = self.terms.anchor(current) == hop.to;
            if !is_on_path {
                break;
            }
        }
        chain.extend(self.claim([current, right], is_on_path)?);
        self.drafts.prove(lemma, Inference::Chain, &self.without_loops(chain))
    }

    fn image_class(&self, hop: &Hop) -> Option<u32> {
        let Via::Equation(index) = hop.via else { return None };
        let Reason::Image(class) = self.facts.equations[index as usize].reason else { return None };
        Some(class)
    }

    /// The step along an equation's edge, with the terms before and after it.
    fn rewrite(
        &mut self,
        index: u32,
        hop: Hop,
        current: Anchored,
    ) -> Result<([Anchored; 2], Option<Part>)> {
        let equation = self.facts.equations[index as usize];
        let forward = equation.left == hop.from;
        if let Some(&(sides, step)) = self.rewrites.get(&index) {
            return Ok((oriented(sides, forward), Some(step.read(forward))));
        }
        let ends = oriented([hop.from, hop.to].map(Anchored::from), forward);
        let mut instance = Instance { sides: ends, premises: Vec::new() };
        if let (Reason::Rule(rule), Some(log)) = (equation.reason, self.log) {
            let (built, witnesses) = self.facts.application(equation);
            let rhs = log.right_side(rule, built);
            let mut application = Application::new(&log.rules[rule as usize], rhs, witnesses);
            if self.style == Style::InPlace {
                application.fit(usize::from(!forward), current, &self.terms, &self.facts.closure);
            }
            instance = application.instance(&mut self.terms)?;
            self.work += witnesses.len();
        }
        let premises = instance.premises.iter().map(|&sides| self.equality(sides));
        let premises = premises.collect::<Result<Vec<Part>>>()?;
        let plain = self.plain(instance.sides)?;
        let step = self.drafts.add(plain, Inference::Rewrite(equation.reason), &premises)?;
        if self.style != Style::InPlace && matches!(equation.reason, Reason::Rule(_)) {
            insert(&mut self.rewrites, index, (instance.sides, step))?;
        }
        Ok((oriented(instance.sides, forward), Some(step.read(forward))))
    }

    fn without_loops(&self, chain: Vec<Part>) -> Vec<Part> {
        if chain.len() < 2 {
            return chain;
        }
        let starts = chain.iter().map(|&part| self.drafts.ends(part)[0]);
        let last_start: HashMap<TermId, usize> = starts.zip(0..).collect();
        let [mut term, _] = self.drafts.ends(chain[0]);
        let [_, goal] = self.drafts.ends(chain[chain.len() - 1]);
        let mut kept = Vec::new();
        while term != goal {
            let part = chain[last_start[&term]];
            term = self.drafts.ends(part)[1];
            kept.push(part);
        }
        kept
    }

    fn prove_by_children(&mut self, [left, right]: [Anchored; 2], lemma: u32) -> Result<()> {
        let [mut ours, theirs] = [left, right].map(|term| self.terms.children(term).to_vec());
        self.work += 1 + ours.len();
        let anchor = self.terms.anchor(left);
        if self.facts.closure.is_commutative(anchor) {
            ours = self.terms.aligned(&ours, &theirs).unwrap_or(ours);
        }
        let reordered = self.terms.anchored(anchor, &ours)?;
        let [start, end] = self.plain([left, right])?;
        let middle = self.terms.plain(reordered)?;
        let mut parts = Vec::new();
        for (&a, &b) in ours.iter().zip(&theirs) {
            parts.extend(self.claim([a, b], false)?);
        }
        if middle == start {
            return self.drafts.prove(lemma, Inference::Congruence, &parts);
        }
        let mut chain =
            vec![self.drafts.add([start, middle], Inference::Rewrite(Reason::Commute), &[])?];
        if middle != end {
            chain.push(self.drafts.add([middle, end], Inference::Congruence, &parts)?);
        }
        self.drafts.prove(lemma, Inference::Chain, &chain)
    }
}

fn oriented<T>([a, b]: [T; 2], forward: bool) -> [T; 2] {
    if forward { [a, b] } else { [b, a] }
}
