//! Terms as a caller wrote them. A class id alone would credit a union with joining the term that
//! the id was issued for, and so hide whatever made that equal to the caller's.

use crate::egraph::proof_log::Log;
use crate::support::rows::UniqueRows;
use crate::{ClassId, EGraph, Result, memory};
use crate::{Pattern, PatternNode};

/// A term that a proof log can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// The term that this class id was issued for.
    Id(u32),
    /// One that [`EGraph::spell`] has kept.
    Spelled(u32),
}

/// The terms that were kept, each after its children.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spellings {
    pub(crate) terms: UniqueRows<Term>,
    /// Each term's class, unless it was only ever a subterm.
    pub(crate) classes: Vec<Option<u32>>,
}

impl Spellings {
    pub(crate) fn intern(&mut self, op: u32, children: &[Term]) -> Result<u32> {
        memory::reserve(&mut self.classes, 1)?;
        let index = self.terms.intern(op, children)?;
        self.classes.resize(self.terms.rows.len(), None);
        Ok(index)
    }
}

impl EGraph {
    /// Names a term for [`union_terms`](Self::union_terms), and keeps it if there is a proof log.
    ///
    /// `class` is what adding or looking it up gave, and variable `i` stands for `bound[i]`.
    #[doc(hidden)]
    pub fn spell(&mut self, term: &Pattern, bound: &[Term], class: ClassId) -> Result<Term> {
        let class = class.0;
        term.check("the term", bound.len())?;
        bound.iter().try_for_each(|&term| self.known_class(term).map(drop))?;
        let Some(log) = self.proof_log_mut() else { return Ok(Term::Id(class)) };
        if log.was_issued_for(class, term, bound)? {
            return Ok(Term::Id(class));
        }
        let mut named: Vec<Term> = memory::with_capacity(term.len())?;
        for node in term.nodes() {
            named.push(match node {
                PatternNode::Variable(variable) => bound[variable as usize],
                PatternNode::Row { op, children } => {
                    let children = memory::collected(children.iter().map(|&c| named[c as usize]))?;
                    Term::Spelled(log.spellings.intern(op, &children)?)
                }
            });
        }
        let root = named[term.len() - 1];
        if let Term::Spelled(index) = root {
            log.spellings.classes[index as usize] = Some(class);
        }
        Ok(root)
    }

    /// The representative of a term's class, or None if this graph has no such term.
    #[doc(hidden)]
    pub fn find_term(&self, term: Term) -> Option<ClassId> {
        self.find(ClassId(match term {
            Term::Id(id) => id,
            Term::Spelled(index) => (*self.proof_log()?.spellings.classes.get(index as usize)?)?,
        }))
    }

    /// An id of the term's class, which is as it was given if the term is an id.
    pub(crate) fn known_class(&self, term: Term) -> Result<u32> {
        match term {
            Term::Id(id) => Ok(id),
            Term::Spelled(index) => self.find_term(term).map(|class| class.0).ok_or_else(|| {
                crate::Error::Input(format!("this graph has spelled no term {index}"))
            }),
        }
    }
}

impl Log {
    fn was_issued_for(&self, id: u32, term: &Pattern, bound: &[Term]) -> Result<bool> {
        // Parents come first here, and say which id each of their children must be.
        let mut ids = memory::filled(term.len(), None)?;
        ids[term.len() - 1] = Some(id);
        let fits = |index: usize| {
            let Some(id) = ids[index] else { return true };
            match term.node(index) {
                PatternNode::Variable(variable) => bound[variable as usize] == Term::Id(id),
                PatternNode::Row { op, children } => self.definition(id).is_some_and(|at| {
                    let own = self.children_of(at);
                    let mut pairs = children.iter().zip(own);
                    (self.ops[at], own.len()) == (op, children.len())
                        && pairs.all(|(&child, &id)| *ids[child as usize].get_or_insert(id) == id)
                }),
            }
        };
        Ok((0..term.len()).rev().all(fits))
    }
}
