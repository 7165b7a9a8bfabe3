//! Infers the sorts that no declaration fixes, and picks each primitive's overload.

use super::{Checker, Op, TermId, Terms};
use crate::error::{Error, Result};
use crate::primitives::Overload;
use crate::sorts::{Kind, SortId};
use crate::syntax::Form;

/// How many signatures an error lists.
const SHOWN_OVERLOADS: usize = 6;

/// What looking at an open term came to.
#[derive(PartialEq)]
enum Outcome {
    Decided,
    /// It is still open, but the sort of an argument or of its result has become known.
    Narrowed,
    Stuck,
}

impl<'a> Checker<'_, 'a> {
    /// Decides all that is still open. Every term has its sort afterwards.
    pub fn finish(mut self) -> Result<()> {
        while !self.terms.undecided.is_empty() {
            let mut has_advanced = false;
            // Each pass goes the other way, since sorts spread both up and down a term.
            for term in std::mem::take(&mut self.terms.undecided).into_iter().rev() {
                let outcome = self.decide(term)?;
                has_advanced |= outcome != Outcome::Stuck;
                if outcome != Outcome::Decided {
                    self.terms.undecided.push(term);
                }
            }
            if !has_advanced {
                let first = self.terms.undecided.iter().min().expect("a term is stuck");
                return Err(self.ambiguous(*first));
            }
        }
        Ok(())
    }

    /// Gives a term its sort, or returns the other one that it has.
    pub(super) fn assign(&mut self, term: TermId, sort: SortId) -> std::result::Result<(), SortId> {
        let found = *self.terms.list[term].sort.get_or_insert(sort);
        if found == sort { Ok(()) } else { Err(found) }
    }

    /// Returns whether it was now.
    pub(super) fn decide_now_or_later(&mut self, term: TermId) -> Result<bool> {
        let is_decided = self.decide(term)? == Outcome::Decided;
        self.terms.undecided.extend((!is_decided).then_some(term));
        Ok(is_decided)
    }

    fn form_of(&self, term: TermId) -> Form<'a> {
        self.command.at(self.terms.list[term].node)
    }

    fn decide(&mut self, term: TermId) -> Result<Outcome> {
        match &self.terms.list[term].op {
            Op::Primitive(overloads, _) => self.decide_primitive(term, &overloads.clone()),
            _ => self.decide_pair(term),
        }
    }

    fn decide_pair(&mut self, term: TermId) -> Result<Outcome> {
        let &[left, right] = self.terms.arguments(term) else { unreachable!("it has two sides") };
        let Some(sort) = self.terms.list[left].sort.or(self.terms.list[right].sort) else {
            return Ok(Outcome::Stuck);
        };
        let (form, sorts) = (self.form_of(term), &self.scope.sorts);
        self.terms.list[left].sort = Some(sort);
        let other = *self.terms.list[right].sort.get_or_insert(sort);
        let is_union = matches!(self.terms.list[term].op, Op::Union);
        Err(form.error(if other != sort {
            let (left, right) = (sorts.name(sort), sorts.name(other));
            format!(
                "the two sides must have one sort, but the left is {left} and the right is {right}"
            )
        } else if is_union && sort == self.scope.relation_sort {
            "a relation's rows can't be merged: declare a constructor instead".into()
        } else if is_union && *sorts.kind(sort) != Kind::Eq {
            format!(
                "values of {} can't be merged: only those of a `datatype` or a plain `sort` can",
                sorts.name(sort)
            )
        } else {
            return Ok(Outcome::Decided);
        }))
    }

    fn decide_primitive(&mut self, term: TermId, overloads: &[Overload]) -> Result<Outcome> {
        let arity = self.terms.arguments(term).len();
        let (chosen, first, is_only) = {
            let mut fitting = overloads.iter().enumerate().filter(|o| fits(self.terms, term, o.1));
            let (chosen, first) = fitting.next().ok_or_else(|| self.misfit(term, overloads))?;
            (chosen, first, fitting.next().is_none())
        };
        // The result counts as one more place. A place is known once all that fit agree on it.
        let mut has_narrowed = false;
        for place in 0..=arity {
            let sort_at =
                |overload: &Overload| *overload.inputs.get(place).unwrap_or(&overload.output);
            let open = *self.terms.arguments(term).get(place).unwrap_or(&term);
            let agrees = |other| sort_at(other) == sort_at(first) || !fits(self.terms, term, other);
            if self.terms.list[open].sort.is_none() && (is_only || overloads.iter().all(agrees)) {
                self.terms.list[open].sort = Some(sort_at(first));
                has_narrowed = true;
            }
        }
        if !is_only {
            return Ok(if has_narrowed { Outcome::Narrowed } else { Outcome::Stuck });
        }
        // One variable may stand in two places, whose sorts differ.
        if !fits(self.terms, term, first) {
            return Err(self.misfit(term, overloads));
        }
        self.require_allowed(term, first)?;
        if let Op::Primitive(_, place) = &mut self.terms.list[term].op {
            *place = chosen;
        }
        Ok(Outcome::Decided)
    }

    fn require_allowed(&self, term: TermId, overload: &Overload) -> Result<()> {
        let context =
            if term < self.query_len { self.query_context } else { self.position.context() };
        let reason = if overload.inputs.contains(&self.scope.relation_sort) {
            "can't take a relation's row in egcanon: compare the row's columns instead"
        } else if context.allows(overload.needs) {
            return Ok(());
        } else if overload.needs.writes && !context.writes {
            "changes the e-graph, so it can't be in a query"
        } else {
            "reads tables, so it can only be at the top level or in a rule that is `:naive`"
        };
        let form = self.form_of(term);
        Err(form.error(format!("`{}` {reason}", form.head("a call")?.text)))
    }

    pub(super) fn mismatch(&self, form: Form, role: &str, wanted: SortId, found: SortId) -> Error {
        let (wanted, found) = (self.scope.sorts.name(wanted), self.scope.sorts.name(found));
        form.error(format!("{role} must be {wanted}, but {} is {found}", form.quoted()))
    }

    /// Sorts in parentheses, with `?` for an unknown one.
    pub(super) fn list_sorts(&self, sorts: impl Iterator<Item = Option<SortId>>) -> String {
        let names: Vec<_> =
            sorts.map(|sort| sort.map_or("?", |s| self.scope.sorts.name(s))).collect();
        format!("({})", names.join(" "))
    }

    fn list_overloads<'b>(&self, overloads: impl Iterator<Item = &'b Overload>) -> String {
        let show = |overload: &Overload| {
            let inputs = self.list_sorts(overload.inputs.iter().copied().map(Some));
            format!("{inputs} -> {}", self.scope.sorts.name(overload.output))
        };
        let mut shown: Vec<_> = overloads.take(SHOWN_OVERLOADS + 1).map(show).collect();
        if let Some(extra) = shown.get_mut(SHOWN_OVERLOADS) {
            *extra = "...".into();
        }
        shown.join(", ")
    }

    fn misfit(&self, term: TermId, overloads: &[Overload]) -> Error {
        let (form, list) = (self.form_of(term), &self.terms.list);
        let name = form.head("a call").map_or("", |head| head.text);
        let mut found = self.list_sorts(self.terms.arguments(term).iter().map(|&a| list[a].sort));
        if let Some(output) = list[term].sort {
            found = format!("{found} -> {}", self.scope.sorts.name(output));
        }
        let expected = self.list_overloads(overloads.iter());
        form.error(format!("no `{name}` fits the sorts {found}; it has {expected}"))
    }

    fn ambiguous(&self, term: TermId) -> Error {
        let form = self.form_of(term);
        form.error(match &self.terms.list[term].op {
            Op::Primitive(overloads, _) => {
                let fitting = overloads.iter().filter(|overload| fits(self.terms, term, overload));
                format!("nothing says which of these is meant: {}", self.list_overloads(fitting))
            }
            _ => "nothing says what sort the two sides have".into(),
        })
    }
}

/// Whether an overload agrees with all that is known of a call.
fn fits(terms: &Terms, call: TermId, overload: &Overload) -> bool {
    let agrees = |term: TermId, sort: SortId| terms.list[term].sort.is_none_or(|own| own == sort);
    terms.arguments(call).iter().zip(&overload.inputs).all(|(&term, &sort)| agrees(term, sort))
        && agrees(call, overload.output)
}
