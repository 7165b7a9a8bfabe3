//! Lemmas in the order in which a search thinks of them, and the explanation made from them.

use super::explanation::{Explanation, Inference, Lemma, Member, Part, TermId};
use super::facts::Facts;
use super::terms::Terms;
use crate::support::rows::{Rows, next_index};
use crate::{Result, memory};

const UNSEEN: u32 = u32::MAX;
const OPEN: u32 = u32::MAX - 1;

#[derive(Default)]
pub(super) struct Drafts {
    /// Each lemma, and its row in `parts` once it is proved.
    lemmas: Vec<(Lemma, u32)>,
    parts: Rows<Part>,
}

impl Drafts {
    /// A lemma that `prove` will fill in.
    pub fn claim(&mut self, sides: [TermId; 2]) -> Result<Part> {
        let lemma = next_index(self.lemmas.len())?;
        memory::push(&mut self.lemmas, (Lemma { sides, inference: Inference::Chain }, UNSEEN))?;
        Ok(Part { lemma, forward: true })
    }

    pub fn prove(&mut self, lemma: u32, inference: Inference, parts: &[Part]) -> Result<()> {
        let (draft, row) = &mut self.lemmas[lemma as usize];
        (draft.inference, *row) = (inference, self.parts.push(0, parts)?);
        Ok(())
    }

    pub fn add(&mut self, sides: [TermId; 2], by: Inference, parts: &[Part]) -> Result<Part> {
        let claim = self.claim(sides)?;
        self.prove(claim.lemma, by, parts)?;
        Ok(claim)
    }

    /// Where a part starts, and where it leads.
    pub fn ends(&self, part: Part) -> [TermId; 2] {
        let [left, right] = self.lemmas[part.lemma as usize].0.sides;
        if part.forward { [left, right] } else { [right, left] }
    }

    /// The lemmas and terms that `whole` needs, in order. None if it is circular.
    pub fn finish(&self, whole: Part, terms: &Terms, facts: &Facts) -> Result<Option<Explanation>> {
        let (mut lemmas, mut parts) = (Vec::new(), Rows::default());
        let mut moved = memory::filled(self.lemmas.len(), Part { lemma: UNSEEN, forward: true })?;
        let mut pending = vec![(whole.lemma, false)];
        let mut renamed = Vec::new();
        while let Some((draft, is_ready)) = pending.pop() {
            let (lemma, row) = self.lemmas[draft as usize];
            let own = self.parts.children(row);
            if is_ready {
                renamed.clear();
                renamed
                    .extend(own.iter().map(|part| moved[part.lemma as usize].read(part.forward)));
                moved[draft as usize] = match renamed[..] {
                    [only] if lemma.inference == Inference::Chain && draft != whole.lemma => only,
                    _ => {
                        memory::push(&mut lemmas, lemma)?;
                        Part { lemma: parts.push(0, &renamed)?, forward: true }
                    }
                };
            } else if moved[draft as usize].lemma == OPEN {
                return Ok(None);
            } else if moved[draft as usize].lemma == UNSEEN {
                moved[draft as usize].lemma = OPEN;
                memory::reserve(&mut pending, 1 + own.len())?;
                pending.push((draft, true));
                pending.extend(own.iter().rev().map(|part| (part.lemma, false)));
            }
        }
        let (kept, new_ids) = reachable(&terms.plain.rows, &lemmas)?;
        for side in lemmas.iter_mut().flat_map(|lemma| &mut lemma.sides) {
            *side = TermId(new_ids[side.0 as usize]);
        }
        let mut members = Vec::new();
        for &(node, term) in &terms.visited {
            let term = TermId(new_ids[term.0 as usize]);
            if let Some(&(class, row)) = facts.origins.get(node.index())
                && term.0 != UNSEEN
            {
                memory::push(&mut members, Member { term, class, row })?;
            }
        }
        members.sort_unstable();
        Ok(Some(Explanation { terms: kept, members, lemmas, parts }))
    }
}

/// The subterms of the lemmas' sides, and the new id of each old term.
fn reachable(terms: &Rows<TermId>, lemmas: &[Lemma]) -> Result<(Rows<TermId>, Vec<u32>)> {
    let mut ids = memory::filled(terms.len(), UNSEEN)?;
    lemmas.iter().flat_map(|lemma| lemma.sides).for_each(|side| ids[side.0 as usize] = OPEN);
    for term in (0..terms.len() as u32).rev() {
        if ids[term as usize] == OPEN {
            terms.children(term).iter().for_each(|child| ids[child.0 as usize] = OPEN);
        }
    }
    let (mut kept, mut children) = (Rows::default(), Vec::new());
    for term in 0..terms.len() as u32 {
        if ids[term as usize] == OPEN {
            children.clear();
            children.extend(terms.children(term).iter().map(|child| TermId(ids[child.0 as usize])));
            ids[term as usize] = kept.push(terms.op(term), &children)?;
        }
    }
    Ok((kept, ids))
}
