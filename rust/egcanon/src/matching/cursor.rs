//! Runs a plan's nested loops, and can stop and go on at any point.

use std::ops::Range;

use super::chains::{Chains, KeyHasher};
use super::plan::{Age, Items, Plan};
use super::relation::{PADDED_WIDTH, STRUCK};
use super::{Epoch, Index};

/// A plan, bound to the tuples that it is to search.
pub(crate) struct Search<'a> {
    loops: Vec<Loop<'a>>,
    outputs: &'a [u32],
    num_registers: usize,
    hasher: KeyHasher,
}

#[derive(Default)]
struct Loop<'a> {
    words: &'a [u32],
    width: usize,
    /// The places of the tuples to take, or for a loop over children their registers.
    range: Range<usize>,
    /// Tuples from here on make the match a new one.
    first_new: usize,
    /// Where `range` starts instead while the match has no new tuple.
    start_if_old: usize,
    key: Option<(&'a Chains, &'a [u32])>,
    /// In a loop over children: the register, if any, with the set of those already taken.
    taken: Option<Option<usize>>,
    target: usize,
    checks: &'a [[u32; 2]],
}

impl<'a> Search<'a> {
    pub(super) fn new(plan: &'a Plan, index: &'a Index, seen: Epoch) -> Self {
        let loops = plan.steps.iter().map(|step| {
            let checks = plan.operands[step.checks.clone()].as_chunks().0;
            let common =
                Loop { target: step.target, checks, first_new: usize::MAX, ..Loop::default() };
            match &step.items {
                Items::Children { children, taken } => {
                    Loop { range: children.clone(), taken: Some(*taken), ..common }
                }
                Items::Tuples { relation, age, key } => {
                    let relation = &index.relations[*relation];
                    let (len, first_new) = (relation.tuples.len, relation.first_after(seen));
                    let range = match age {
                        Age::Old => 0..first_new,
                        Age::New => first_new..len,
                        _ => 0..len,
                    };
                    Loop {
                        words: &relation.tuples.words,
                        width: relation.tuples.width,
                        first_new: if *age == Age::Noted { first_new } else { usize::MAX },
                        start_if_old: match age {
                            Age::NewUnlessFound => first_new,
                            _ => range.start,
                        },
                        range,
                        key: key.as_ref().map(|(key, operands)| {
                            (&relation.keys[*key].chains, &plan.operands[operands.clone()])
                        }),
                        ..common
                    }
                }
            }
        });
        Self {
            loops: loops.collect(),
            outputs: &plan.operands[plan.outputs.clone()],
            num_registers: plan.num_registers,
            hasher: index.hasher,
        }
    }

    /// The places of the outermost loop's tuples, which cursors may share out.
    pub fn starts(&self) -> Range<usize> {
        self.loops[0].start_if_old..self.loops[0].range.end
    }

    /// The words in a match: its class, and then each variable's.
    pub fn width(&self) -> usize {
        self.outputs.len()
    }
}

/// Where an inner loop stands. It counts down, and is over when `link` is at or below `floor`.
#[derive(Clone, Copy, Default)]
struct Frame {
    link: usize,
    floor: usize,
    /// Whether an outer loop stands on a new tuple.
    is_new: bool,
}

#[derive(Default)]
pub(crate) struct Cursor {
    depth: usize,
    frames: Vec<Frame>,
    registers: Vec<u32>,
}

impl Cursor {
    /// Whether it has taken a start, and not yet found all of that one's matches.
    pub fn is_under_way(&self) -> bool {
        self.depth > 0
    }

    /// Fills `matches` until it is full, `fuel` steps are spent, or `starts` are all done.
    /// Returns how many words it wrote. While under way, it must be given the same search.
    pub fn run(
        &mut self,
        search: &Search,
        starts: &mut Range<usize>,
        matches: &mut [u32],
        fuel: &mut usize,
    ) -> usize {
        self.frames.resize(search.loops.len(), Frame::default());
        self.registers.resize(search.num_registers, 0);
        let (loops, outputs) = (&search.loops[..], search.outputs);
        let (frames, registers) = (&mut self.frames[..loops.len()], &mut self.registers[..]);
        let (mut depth, mut left, mut written) = (self.depth, *fuel, 0);
        while left > 0 && written + outputs.len() <= matches.len() {
            left -= 1;
            let (this, frame) = (&loops[depth], &mut frames[depth]);
            let place = if depth == 0 {
                let Some(place) = starts.next() else { break };
                place
            } else if frame.link > frame.floor {
                let place = frame.link - 1;
                frame.link = this.key.map_or(place, |(chains, _)| chains.next[place] as usize);
                place
            } else {
                depth -= 1;
                continue;
            };
            if !this.load(place, registers) {
                continue;
            }
            let is_new = (depth > 0 && frame.is_new) | (place >= this.first_new);
            if let Some(inner) = loops.get(depth + 1) {
                let opened = inner.open(is_new, registers, search.hasher);
                if opened.link > opened.floor {
                    depth += 1;
                    frames[depth] = opened;
                }
            } else {
                for (word, &register) in matches[written..].iter_mut().zip(outputs) {
                    *word = registers[register as usize];
                }
                written += outputs.len();
            }
        }
        (self.depth, *fuel) = (depth, left);
        written
    }
}

impl Loop<'_> {
    #[inline]
    fn open(&self, is_new: bool, registers: &[u32], hasher: KeyHasher) -> Frame {
        let floor = if is_new { self.range.start } else { self.start_if_old.max(self.range.start) };
        let link = match self.key {
            Some((chains, key)) if floor < self.range.end => {
                let value = |register: u32| registers[register as usize];
                chains.head(match *key {
                    [a] => hasher.hash([value(a)]),
                    [a, b] => hasher.hash([value(a), value(b)]),
                    _ => hasher.hash(key.iter().map(|&register| value(register))),
                }) as usize
            }
            _ => self.range.end,
        };
        Frame { link, floor, is_new }
    }

    /// Copies an item into the registers, and says whether it belongs to a match.
    #[inline]
    fn load(&self, place: usize, registers: &mut [u32]) -> bool {
        let is_item = match self.taken {
            None => {
                let (tuple, target) = (&self.words[place * self.width..], self.target);
                if self.width <= PADDED_WIDTH {
                    registers[target..target + PADDED_WIDTH]
                        .copy_from_slice(&tuple[..PADDED_WIDTH]);
                } else {
                    registers[target..target + self.width].copy_from_slice(&tuple[..self.width]);
                }
                (tuple[0] != STRUCK) & (place < self.range.end)
            }
            Some(taken) => self.take_child(place, taken.map_or(0, |r| registers[r]), registers),
        };
        is_item && self.checks.iter().all(|&[a, b]| registers[a as usize] == registers[b as usize])
    }

    /// Of equal children only the first that is free is taken, so that no match comes twice.
    #[cold]
    fn take_child(&self, register: usize, taken: u32, registers: &mut [u32]) -> bool {
        let (child, bit) = (registers[register], 1 << (register - self.range.start));
        let follows_its_equal =
            bit > 1 && registers[register - 1] == child && taken & bit >> 1 == 0;
        (registers[self.target], registers[self.target + 1]) = (child, taken | bit);
        taken & bit == 0 && !follows_its_equal
    }
}
