//! Runs expressions over columns of matches.
//!
//! An expression's value follows from a few words: a class's constant, its analysis value, whether
//! two classes are one. Those are read for a whole group at once, and few combinations of them
//! occur, so the expression itself seldom runs.

use std::ops::Range;

use super::plan::Test;
use super::query::Query;
use crate::egraph::{Input, Registers};
use crate::table::digest;
use crate::tuning::{MATCH_GROUP, MEMO_SLOTS};
use crate::{Access, ClassId, EGraph, Expression, Result, Value};

/// An expression with more inputs runs for every match.
const KEY_WORDS: usize = 4;
/// In place of a class, for a match that is turned down.
const REFUSED: u32 = u32::MAX;

type Key = [u32; KEY_WORDS];

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Key,
    /// The address of the expression.
    expression: usize,
    generation: u32,
    answer: u32,
}

/// Recent answers. They hold only while the graph stands still.
#[derive(Default)]
pub(crate) struct Memo {
    slots: Vec<Slot>,
    generation: u32,
    keys: Vec<Key>,
    arguments: Vec<ClassId>,
    registers: Registers,
}

impl Memo {
    pub fn forget(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        if self.generation == 0 {
            self.slots.clear();
        }
    }

    /// Fills `answers` with what `judge` makes of the expression's value for each match.
    /// `column` gives the classes of one of its arguments.
    pub fn answer<'a>(
        &mut self,
        graph: &EGraph,
        expression: &Expression,
        column: impl Fn(usize) -> &'a [u32],
        answers: &mut [u32],
        judge: impl Fn(Result<Option<Value>>) -> Result<u32>,
    ) -> Result<()> {
        let inputs = expression.inputs();
        self.slots.resize(MEMO_SLOTS, Slot::default());
        self.keys.clear();
        self.keys.resize(answers.len(), [0; KEY_WORDS]);
        for (word, &input) in inputs.iter().take(KEY_WORDS).enumerate() {
            let (keys, facts) = (self.keys.iter_mut().map(|key| &mut key[word]), graph.snapshot());
            match input {
                Input::Class(a) => keys.zip(column(a)).for_each(|(key, &id)| *key = id),
                Input::Constant(a) => facts.constants.gather(column(a), keys),
                Input::Data(a) => facts.data.gather(column(a), keys),
                Input::Same(a, b) => {
                    let pairs = column(a).iter().zip(column(b));
                    keys.zip(pairs).for_each(|(key, (a, b))| *key = u32::from(a == b));
                }
            }
        }
        let (address, is_kept) = (std::ptr::from_ref(expression).addr(), inputs.len() <= KEY_WORDS);
        let mut last = None;
        for (index, (&key, answer)) in self.keys.iter().zip(answers).enumerate() {
            if let Some((_, known)) = last.filter(|&(last, _)| last == key) {
                *answer = known;
                continue;
            }
            let hash = digest(key.into_iter().chain([address as u32, 0]));
            let slot = &mut self.slots[hash as usize % MEMO_SLOTS];
            if !is_kept
                || (slot.key, slot.expression, slot.generation) != (key, address, self.generation)
            {
                self.arguments.clear();
                self.arguments.extend((0..expression.arity()).map(|a| ClassId(column(a)[index])));
                let value =
                    expression.run(&mut Access::Read(graph), &self.arguments, &mut self.registers);
                *slot = Slot {
                    key,
                    expression: address,
                    generation: self.generation,
                    answer: judge(value)?,
                };
            }
            *answer = slot.answer;
            last = is_kept.then_some((key, slot.answer));
        }
        Ok(())
    }

    /// Runs a step's tests on some `rows` of its output, moves those that pass to the front of
    /// them, and returns how many that is.
    pub(super) fn test(
        &mut self,
        graph: &EGraph,
        (query, tests): (&Query, &[Test]),
        (output, stride): (&mut [u32], usize),
        mut rows: Range<usize>,
    ) -> Result<usize> {
        let mut answers = [0; MATCH_GROUP];
        for Test { condition, arguments, result } in tests {
            let (expression, answers) =
                (&query.conditions[*condition].expression, &mut answers[..rows.len()]);
            let column = |argument: usize| &output[arguments[argument] * stride..][rows.clone()];
            self.answer(graph, expression, column, answers, |value| {
                Ok(match (value?, result) {
                    (Some(value), None) if value.truth()? => 0,
                    (Some(value), Some(_)) => {
                        graph.find_leaf(&value)?.map_or(REFUSED, |class| class.0)
                    }
                    _ => REFUSED,
                })
            })?;
            if let Some((column, is_new)) = *result {
                let known = &mut output[column * stride..][rows.clone()];
                if is_new {
                    known.copy_from_slice(answers);
                }
                answers
                    .iter_mut()
                    .zip(known)
                    .filter(|(a, b)| a != b)
                    .for_each(|(a, _)| *a = REFUSED);
            }
            let kept = answers.iter().filter(|&&answer| answer != REFUSED).count();
            if 0 < kept && kept < rows.len() {
                for column in output.chunks_exact_mut(stride) {
                    let (column, mut len) = (&mut column[rows.clone()], 0);
                    for (row, &answer) in answers.iter().enumerate() {
                        column[len] = column[row];
                        len += usize::from(answer != REFUSED);
                    }
                }
            }
            rows.end = rows.start + kept;
        }
        Ok(rows.len())
    }
}
