//! A proof log as one column of words, for storing. Users keep these, so the layout is fixed.
//!
//! The column has a version, and then five lists: definitions, spelled terms, rules, built right
//! sides and entries. A list starts with its length, and `u32::MAX` stands for a missing number.
//! A term is a class id, or else `u32::MAX` and the index of a spelled term.

use crate::egraph::LoggedRule;
use crate::egraph::proof_log::{Entry, Log};
use crate::egraph::spelling::Term;
use crate::error::refuse;
use crate::{Error, Image, Result, memory};
use crate::{Pattern, PatternNode};

const VERSION: u32 = 1;
const MISSING: u32 = u32::MAX;
const UNION: u32 = 0;
const REWRITE: u32 = 1;
const FOLD: u32 = 2;

impl Log {
    /// All but the starting image, the rules' names and what was refused.
    #[doc(hidden)]
    pub fn to_words(&self) -> Result<Vec<u32>> {
        let mut out = Writer(vec![VERSION]);
        out.length(self.ids.len())?;
        for (index, (&id, &op)) in self.ids.iter().zip(&self.ops).enumerate() {
            out.row(&[id, op], self.children_of(index))?;
        }
        let spelled = &self.spellings.terms.rows;
        out.length(spelled.len())?;
        for (index, class) in (0..).zip(&self.spellings.classes) {
            out.words(&[spelled.op(index), class.unwrap_or(MISSING)])?;
            out.length(spelled.children(index).len())?;
            spelled.children(index).iter().try_for_each(|&child| out.term(child))?;
        }
        out.length(self.rules.len())?;
        for rule in &self.rules {
            out.words(&[rule.is_guarded().into()])?;
            out.pattern(rule.lhs())?;
            out.pattern(rule.rhs().unwrap_or(&Pattern::default()))?;
            out.length(rule.premises().len())?;
            for (variable, premise) in rule.premises() {
                out.words(&[*variable])?;
                out.pattern(premise)?;
            }
        }
        out.length(self.built.len())?;
        self.built.iter().try_for_each(|pattern| out.pattern(pattern))?;
        out.length(self.entries.len())?;
        for &entry in &self.entries {
            match entry {
                Entry::Union { a, b, reason } => {
                    out.row(&[UNION], reason.as_slice())?;
                    out.term(a)?;
                    out.term(b)?;
                }
                Entry::Rewrite { rule, built, at } => {
                    let classes = &self.words[at..][..=self.rules[rule as usize].num_variables()];
                    out.row(&[REWRITE, rule, built.unwrap_or(MISSING)], classes)?;
                }
                Entry::Fold { op, arity, value, at } => {
                    out.row(&[FOLD, op, value], &self.words[at..][..arity as usize])?;
                }
            }
        }
        Ok(out.0)
    }

    /// Undoes [`to_words`](Self::to_words), and checks what it reads.
    #[doc(hidden)]
    pub fn from_words(start: &Image, rule_names: &[String], words: &[u32]) -> Result<Self> {
        let (mut log, mut input) = (Self::new(start), Reader(words));
        let version = input.word()?;
        if version != VERSION {
            refuse!("the proof log has version {version}, which needs a later egcanon");
        }
        let dense = start.dense()?;
        for _ in 0..input.word()? {
            let (id, op, children) = (input.word()?, input.word()?, input.list()?);
            let is_known = |id: u32| log.definition(id).is_some() || dense.to_dense(id).is_some();
            require(!is_known(id) && children.iter().all(|&child| is_known(child)))?;
            // Definitions are searched by their distance from the first.
            let distance = |id: &u32| id.wrapping_sub(log.ids[0]);
            require(log.ids.last().is_none_or(|last| distance(last) < distance(&id)))?;
            log.reserve_definitions(1, children.len())?;
            log.define(id, op, children.iter().copied());
        }
        for index in 0..input.word()? {
            let (op, class) = (input.word()?, input.word()?);
            let children = (0..input.word()?).map(|_| input.term(index as usize));
            let children = children.collect::<Result<Vec<Term>>>()?;
            require(log.spellings.intern(op, &children)? == index)?;
            log.spellings.classes[index as usize] = Some(class).filter(|&class| class != MISSING);
        }
        require(input.word()? as usize == rule_names.len())?;
        for name in rule_names {
            let (is_guarded, lhs, rhs) = (input.word()? != 0, input.pattern()?, input.pattern()?);
            let premises = (0..input.word()?).map(|_| Ok((input.word()?, input.pattern()?)));
            let premises = premises.collect::<Result<_>>()?;
            let rhs = Some(rhs).filter(|rhs| !rhs.is_empty());
            log.rules.push(LoggedRule::new(name, lhs, rhs, premises, is_guarded)?);
        }
        for _ in 0..input.word()? {
            memory::push(&mut log.built, input.pattern()?)?;
        }
        for _ in 0..input.word()? {
            let entry = log.read_entry(&mut input)?;
            memory::push(&mut log.entries, entry)?;
        }
        require(input.0.is_empty()).map(|()| log)
    }

    fn read_entry(&mut self, input: &mut Reader) -> Result<Entry> {
        let kind = input.word()?;
        if kind == UNION {
            let (reason, spelled) = (input.list()?.first().copied(), self.spellings.classes.len());
            return Ok(Entry::Union { a: input.term(spelled)?, b: input.term(spelled)?, reason });
        }
        let (first, second, rest) = (input.word()?, input.word()?, input.list()?);
        Ok(match kind {
            REWRITE => {
                let rule = self.rules.get(first as usize).ok_or_else(damaged)?;
                let built = Some(second).filter(|&index| index != MISSING);
                let rhs = built.map_or(rule.rhs(), |index| self.built.get(index as usize));
                rhs.ok_or_else(damaged)?.check("a logged right side", rule.num_variables())?;
                require(rest.len() == 1 + rule.num_variables())?;
                Entry::Rewrite { rule: first, built, at: self.push_words(rest)? }
            }
            FOLD => {
                let at = self.push_words(rest)?;
                Entry::Fold { op: first, arity: rest.len() as u32, value: second, at }
            }
            _ => return Err(damaged()),
        })
    }
}

fn damaged() -> Error {
    Error::Input("the stored proof log is damaged".into())
}

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged()) }
}

struct Writer(Vec<u32>);

impl Writer {
    fn words(&mut self, words: &[u32]) -> Result<()> {
        memory::reserve(&mut self.0, words.len())?;
        self.0.extend_from_slice(words);
        Ok(())
    }

    fn length(&mut self, length: usize) -> Result<()> {
        self.words(&[u32::try_from(length).map_err(|_| Error::OutOfMemory)?])
    }

    fn row(&mut self, head: &[u32], list: &[u32]) -> Result<()> {
        self.words(head)?;
        self.length(list.len())?;
        self.words(list)
    }

    fn term(&mut self, term: Term) -> Result<()> {
        match term {
            Term::Id(id) => self.words(&[id]),
            Term::Spelled(index) => self.words(&[MISSING, index]),
        }
    }

    fn pattern(&mut self, pattern: &Pattern) -> Result<()> {
        self.length(pattern.len())?;
        pattern.nodes().try_for_each(|node| match node {
            PatternNode::Variable(variable) => self.words(&[MISSING, variable]),
            PatternNode::Row { op, children } => self.row(&[op], children),
        })
    }
}

struct Reader<'a>(&'a [u32]);

impl<'a> Reader<'a> {
    fn word(&mut self) -> Result<u32> {
        self.0.split_off_first().copied().ok_or_else(damaged)
    }

    fn list(&mut self) -> Result<&'a [u32]> {
        let length = self.word()? as usize;
        self.0.split_off(..length).ok_or_else(damaged)
    }

    /// An id, or one of the first `spelled` terms.
    fn term(&mut self, spelled: usize) -> Result<Term> {
        match self.word()? {
            MISSING => {
                let index = self.word()?;
                require((index as usize) < spelled).map(|()| Term::Spelled(index))
            }
            id => Ok(Term::Id(id)),
        }
    }

    fn pattern(&mut self) -> Result<Pattern> {
        let mut pattern = Pattern::default();
        for _ in 0..self.word()? {
            match self.word()? {
                MISSING => pattern.push_variable(self.word()?)?,
                op => pattern.push_row(op, self.list()?)?,
            };
        }
        Ok(pattern)
    }
}
