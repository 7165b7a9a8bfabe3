//! From paths in the proof forest to lemmas about terms.

use hashbrown::HashMap;

use super::closure::Node;
use super::drafts::Drafts;
use super::explanation::{Explanation, Inference, Part, Reason, TermId};
use super::facts::Facts;
use super::paths::{Hop, Paths, Via};
use super::rows::insert;
use super::terms::{Anchored, Terms};
use crate::error::{poll, refuse};
use crate::tuning::{PROOF_POLL_INTERVAL, SHORT_PROOF_WORK};
use crate::{Result, Stop, memory};

/// How closely a proof keeps to the forest.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A lemma for each edge. It is near-linear in size, but rewrites subterms back and forth.
    EveryEdge,
    /// Congruence edges in a row become one, so each child goes straight to where it is needed.
    Direct,
}

/// Two terms to be proved equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Goal {
    sides: [Anchored; 2],
    /// Whether their children are equal. If not, the path between their anchors is followed.
    are_congruent: bool,
}

/// A proof that two nodes of one class are equal.
pub(super) fn prove(facts: &Facts, sides: [Node; 2], stop: Stop) -> Result<Explanation> {
    let mut search = Search {
        facts,
        terms: Terms::new(&facts.closure)?,
        paths: Paths::new(&facts.closure.edges),
        style: Style::Direct,
        drafts: Drafts::default(),
        claimed: HashMap::new(),
        open: Vec::new(),
        work: 0,
    };
    let mut best = search.attempt(sides, Style::Direct, SHORT_PROOF_WORK, stop)?;
    if best.is_none() {
        best = search.attempt(sides, Style::EveryEdge, usize::MAX, stop)?;
    }
    let Some(best) = best else { refuse!("the proof log is circular") };
    Ok(best)
}

struct Search<'a> {
    facts: &'a Facts,
    terms: Terms<'a>,
    paths: Paths<'a>,
    style: Style,
    drafts: Drafts,
    claimed: HashMap<Goal, Part>,
    open: Vec<(Goal, u32)>,
    work: usize,
}

impl Search<'_> {
    /// None if it takes more work than the limit, or is circular.
    fn attempt(
        &mut self,
        sides: [Node; 2],
        style: Style,
        limit: usize,
        stop: Stop,
    ) -> Result<Option<Explanation>> {
        (self.style, self.drafts, self.work) = (style, Drafts::default(), 0);
        self.claimed.clear();
        self.open.clear();
        let whole = self.equality(sides.map(Anchored::from))?;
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
        let key = Goal { sides: if ascends { sides } else { [sides[1], sides[0]] }, are_congruent };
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
        let hops = self.paths.between(self.terms.anchor(left), self.terms.anchor(right))?;
        self.work += 1 + hops.len();
        let (mut chain, mut current) = (Vec::new(), left);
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
                Via::Equation(index) => self.rewrite(index, hop)?,
            };
            chain.extend(self.claim([current, start], true)?);
            chain.extend(part);
            current = end;
        }
        chain.extend(self.claim([current, right], true)?);
        self.drafts.prove(lemma, Inference::Chain, &self.without_loops(chain))
    }

    /// The step along an equation's edge, with the terms before and after it.
    fn rewrite(&mut self, index: u32, hop: Hop) -> Result<([Anchored; 2], Option<Part>)> {
        let equation = self.facts.equations[index as usize];
        let forward = equation.left == hop.from;
        let oriented = |[a, b]: [Anchored; 2]| if forward { [a, b] } else { [b, a] };
        let sides = oriented([hop.from, hop.to].map(Anchored::from));
        let plain = self.plain(sides)?;
        let step = self.drafts.add(plain, Inference::Rewrite(equation.reason), &[])?;
        Ok((oriented(sides), Some(step.read(forward))))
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
        let (mut ours, theirs) = (self.terms.children(left), self.terms.children(right));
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
