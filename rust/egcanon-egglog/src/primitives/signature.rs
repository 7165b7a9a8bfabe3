//! How the tables of primitives write a signature, and its instances over the declared sorts.

use super::Context;
use super::call::{Layout, Run};
use crate::sorts::{Kind, SortId, Sorts};

/// A sort in a signature.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    Is(SortId),
    /// A sort of the primitive's family.
    This,
    /// What `This` holds: its items, keys or first halves. For a function, its output.
    Item,
    /// A map's values, or a pair's second half.
    Second,
    /// Another sort of the family, or the same one.
    Other,
    OtherItem,
    /// A function sort, by its inputs and output. A signature has at most one.
    Function(&'static [Slot], &'static Slot),
}

pub(super) const UNIT: Slot = Slot::Is(SortId::UNIT);
pub(super) const I64: Slot = Slot::Is(SortId::I64);

/// Says for which sorts a primitive exists.
pub(super) type Family = fn(&Sorts, SortId) -> bool;

#[derive(Clone, Copy)]
pub(super) enum Arity {
    Fixed,
    /// The inputs come any number of times.
    Repeated,
    /// The inputs of the function sort `This` follow.
    Applied,
}

pub(super) struct Definition {
    pub name: &'static str,
    family: Family,
    inputs: &'static [Slot],
    output: Slot,
    arity: Arity,
    pub needs: Context,
    /// Whether its result is the row of its arguments.
    pub is_row: bool,
    pub run: Run,
}

pub(super) const fn define(
    name: &'static str,
    family: Family,
    inputs: &'static [Slot],
    output: Slot,
    run: Run,
) -> Definition {
    let (arity, needs) = (Arity::Fixed, Context::PURE);
    Definition { name, family, inputs, output, arity, needs, is_row: false, run }
}

impl Definition {
    pub const fn taking(self, arity: Arity) -> Self {
        Self { arity, ..self }
    }

    pub const fn needing(self, needs: Context) -> Self {
        Self { needs, ..self }
    }

    pub const fn row(self) -> Self {
        Self { is_row: true, ..self }
    }

    /// Whether a union of two classes can change its value other than by merging classes in it.
    pub fn compares_classes(&self, layout: &Layout) -> bool {
        const ONLY_MOVING_ITEMS: &str = "vec-append vec-push vec-pop vec-length vec-get vec-set \
            vec-remove set-insert set-union multiset-insert multiset-sum multiset-single \
            multiset-length pair-first pair-second";
        let only_moves =
            || self.is_row || ONLY_MOVING_ITEMS.split(' ').any(|name| name == self.name);
        !(layout.items[0].is_base() || only_moves())
    }

    pub fn arity(&self) -> String {
        match (self.arity, self.inputs.len()) {
            (Arity::Fixed, count) => count.to_string(),
            (Arity::Repeated, 1) => "any number".into(),
            (Arity::Repeated, _) => "an even number".into(),
            (Arity::Applied, _) => "a function and its inputs".into(),
        }
    }

    /// Calls `found` with `This`, the inputs and the output of each instance of this arity.
    pub fn instances(
        &self,
        sorts: &Sorts,
        arity: usize,
        mut found: impl FnMut(SortId, Vec<SortId>, SortId),
    ) {
        let family = || sorts.ids().filter(|&sort| (self.family)(sorts, sort));
        let has_function = self.inputs.iter().any(|slot| matches!(slot, Slot::Function(..)));
        let mut functions = vec![SortId::UNIT];
        if has_function {
            let is_function = |&sort: &SortId| matches!(sorts.kind(sort), Kind::Function { .. });
            functions = sorts.ids().filter(is_function).collect();
        }
        for this in family() {
            let others = if self.output == Slot::Other { family().collect() } else { vec![this] };
            for other in others {
                for &function in &functions {
                    let choice = Choice { sorts, this, other, function };
                    let inputs = self.inputs_under(&choice, arity);
                    if let (Some(inputs), Some(output)) = (inputs, choice.sort(self.output)) {
                        found(this, inputs, output);
                    }
                }
            }
        }
    }

    fn inputs_under(&self, choice: &Choice, arity: usize) -> Option<Vec<SortId>> {
        let mut inputs = choice.sorts_of(self.inputs)?;
        match (self.arity, choice.sorts.kind(choice.this)) {
            (Arity::Repeated, _) => inputs = inputs.repeat(arity / inputs.len()),
            (Arity::Applied, Kind::Function { inputs: more, .. }) => inputs.extend(more),
            _ => {}
        }
        (inputs.len() == arity).then_some(inputs)
    }
}

/// The sorts that a signature's slots stand for.
struct Choice<'a> {
    sorts: &'a Sorts,
    this: SortId,
    other: SortId,
    function: SortId,
}

impl Choice<'_> {
    fn sort(&self, slot: Slot) -> Option<SortId> {
        let item = |sort, place: usize| match self.sorts.kind(sort) {
            Kind::Function { output, .. } => Some(*output),
            kind => Some(kind.items()?[place]),
        };
        match slot {
            Slot::Is(sort) => Some(sort),
            Slot::This => Some(self.this),
            Slot::Item => item(self.this, 0),
            Slot::Second => item(self.this, 1),
            Slot::Other => Some(self.other),
            Slot::OtherItem => item(self.other, 0),
            Slot::Function(inputs, &output) => {
                let (inputs, output) = (self.sorts_of(inputs)?, self.sort(output)?);
                let fits = *self.sorts.kind(self.function) == Kind::Function { inputs, output };
                fits.then_some(self.function)
            }
        }
    }

    fn sorts_of(&self, slots: &[Slot]) -> Option<Vec<SortId>> {
        slots.iter().map(|&slot| self.sort(slot)).collect()
    }
}
