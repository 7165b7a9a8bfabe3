//! Reads a rules file: rules, terms and settings.

mod cursor;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use self::cursor::{Cursor, KEYWORDS, NOT_TEXT, Placed, with_plain_lines};
use super::atom::{self, Atom, abridged};
use super::parse::Parsed;
use super::{Operation, PatternNode, Term, Value, arithmetic};
use crate::Result;

const ARROWS: [&str; 4] = ["=>", "==>", "<=>", "<==>"];

/// The items of a rules file.
///
/// ```
/// let text = "fold + *\nrule zero: (+ ?a 0) => ?a\n(/ ?a ?a) => 1 if (!= ?a 0)\nterm (+ x 0)";
/// let file = egcanon::RulesFile::read(text.as_bytes())?;
/// assert_eq!(file.rules[1].name, "(/ ?a ?a) => 1 if (!= ?a 0)");
/// assert_eq!(file.terms[0].to_string(), "(+ x 0)");
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RulesFile {
    /// The rules, each one way.
    pub rules: Vec<FileRule>,
    /// The terms to add, and to extract at the end.
    pub terms: Vec<Term>,
    /// The iteration limit, if the file sets one.
    pub iterations: Option<u64>,
    /// The operators whose child order means nothing.
    pub commutative: Vec<Value>,
    /// The operators to fold, each by its [`exact_fold`](Operation::exact_fold).
    pub folds: Vec<Operation>,
    /// What a row with this operator costs in an extraction.
    pub costs: Vec<(Value, f64)>,
}

/// One rule of a [`RulesFile`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FileRule {
    /// Its name, or for a rule without one, its text.
    pub name: String,
    /// The left side.
    pub lhs: Term,
    /// The right side.
    pub rhs: Term,
    /// The expression after `if`.
    pub when: Option<Term>,
    /// Where the left side starts: the line and the column, counted from 1.
    pub place: (usize, usize),
}

impl RulesFile {
    /// Reads UTF-8 text. An error gives its line, column and cause.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let text = with_plain_lines(bytes);
        let mut reader = Reader { cursor: Cursor::new(&text), ..Reader::default() };
        while reader.cursor.skip_to_next_word() {
            let start = reader.cursor.at;
            let outcome = reader.item();
            let end = if outcome.is_ok() { reader.cursor.at } else { reader.cursor.line_end };
            if let Some(within) = text[start..end].find(NOT_TEXT) {
                return reader
                    .cursor
                    .fail(start + within, "this isn't UTF-8 text; save the file as UTF-8");
            }
            outcome?;
            if !reader.cursor.is_at_line_end() {
                return reader.cursor.expected("the end of the line");
            }
        }
        Ok(reader.file)
    }
}

#[derive(Default)]
struct Reader<'a> {
    cursor: Cursor<'a>,
    file: RulesFile,
    rule_lines: HashMap<String, usize>,
    costs: HashMap<Value, f64>,
}

impl<'a> Reader<'a> {
    fn item(&mut self) -> Result<()> {
        let keyword = self.cursor.word();
        if !KEYWORDS.contains(&keyword) {
            return self.rule(None);
        }
        self.cursor.skip(keyword.len());
        match keyword {
            "rule" => {
                let name = self.rule_name()?;
                self.rule(Some(name))
            }
            "term" => self.ground_term(),
            "iterations" => self.iterations(),
            "cost" => self.cost(),
            _ => loop {
                if keyword == "fold" {
                    self.fold()?
                } else {
                    self.commutative()?
                }
                if self.cursor.is_at_line_end() {
                    return Ok(());
                }
            },
        }
    }

    /// A name may hold colons, as `math::add` does, if a space or a pattern follows its last.
    fn rule_name(&mut self) -> Result<(&'a str, usize)> {
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        let is_last = |&colon: &usize| {
            rest[colon + 1..].chars().next().is_none_or(|c| c == '?' || atom::ends_atom(c))
        };
        let colon = rest.match_indices(':').map(|(colon, _)| colon).find(is_last);
        match colon.or_else(|| rest.find(':')).filter(|_| !rest.starts_with(['(', '?', ':'])) {
            Some(colon) => {
                self.cursor.skip(colon + 1);
                Ok((rest[..colon].trim_end(), start))
            }
            None => self.cursor.expected("a name and a colon, as in `rule NAME: LHS => RHS`"),
        }
    }

    fn rule(&mut self, name: Option<(&str, usize)>) -> Result<()> {
        let start = self.cursor.at;
        if name.is_some() {
            self.cursor.go_on_to_term()?;
        }
        let place = self.cursor.place();
        let lhs = self.cursor.term()?;
        let Some(arrow) =
            self.cursor.take_next(|rest| ARROWS.into_iter().find(|a| rest.starts_with(a)))
        else {
            return match (name, lhs.0.term.as_leaf()) {
                (Some(_), _) => self.cursor.expected("`=>` or `<=>`"),
                (None, None) => {
                    self.cursor.expected("`=>` or `<=>` (or `term` before a term to add)")
                }
                (None, Some(_)) => {
                    self.cursor.expected_at(start, &format!("{} or a rule", KEYWORDS.join(", ")))
                }
            };
        };
        self.cursor.go_on_to_term()?;
        let rhs = self.cursor.term()?;
        let when = self.condition()?;
        let reverse =
            arrow.starts_with('<').then_some((&rhs, &lhs, "-rev", "right side, as `<=>` needs"));
        for (lhs, rhs, suffix, side) in [(&lhs, &rhs, "", "left side")].into_iter().chain(reverse) {
            for (other, _) in [rhs].into_iter().chain(&when) {
                self.check_bound(other, &lhs.0.term.variables, side)?;
            }
            let (lhs, rhs) = (lhs.0.term.clone(), rhs.0.term.clone());
            let when = when.as_ref().map(|(parsed, _)| parsed.term.clone());
            let full_name = match (name, &when) {
                (Some((name, _)), _) => format!("{name}{suffix}"),
                (None, None) => format!("{lhs} => {rhs}"),
                (None, Some(when)) => format!("{lhs} => {rhs} if {when}"),
            };
            match (self.rule_lines.insert(full_name.clone(), place.0), name) {
                (None, _) => {
                    self.file.rules.push(FileRule { name: full_name, lhs, rhs, when, place })
                }
                (Some(_), None) => {} // A list may hold the same rule twice.
                (Some(line), Some((_, at))) => {
                    return self.cursor.fail(
                        at,
                        format!("line {line} already has a rule `{}`", abridged(&full_name)),
                    );
                }
            }
        }
        Ok(())
    }

    fn check_bound(&self, parsed: &Parsed, bound: &[Arc<str>], side: &str) -> Result<()> {
        let bound: HashSet<_> = bound.iter().collect();
        let mut variables = parsed.term.variables.iter().zip(&parsed.variable_places);
        match variables.find(|(name, _)| !bound.contains(name)) {
            Some((name, &at)) => {
                self.cursor.fail(at, format!("`?{}` isn't on the {side}", abridged(name)))
            }
            None => Ok(()),
        }
    }

    /// `if EXPRESSION`, if that follows. A rule whose left side is the name `if` is no condition.
    fn condition(&mut self) -> Result<Option<Placed>> {
        let starts_condition = |rest: &'a str| {
            let after = rest.strip_prefix("if")?;
            let is_arrow = ARROWS.iter().any(|arrow| after.trim_start().starts_with(arrow));
            (after.chars().next().is_none_or(atom::ends_atom) && !is_arrow).then_some("if")
        };
        if self.cursor.take_next(starts_condition).is_none() {
            return Ok(None);
        }
        self.cursor.go_on_to_term()?;
        let (parsed, start) = self.cursor.term()?;
        for node in parsed.term.pattern.nodes() {
            if let PatternNode::Row { op, children } = node
                && let Some(name) = parsed.term.operators[op as usize].as_text()
                && (children.is_empty()
                    || Operation::from_name(name).is_none()
                        && !["constant?", "same?"].contains(&name))
            {
                let hint = match children {
                    [] => "a leaf here is a number, `True`, `False` or a `?variable`".into(),
                    _ => format!("the operators are {} constant? same?", operation_names()),
                };
                return self
                    .cursor
                    .fail(start, format!("`{}` means nothing after `if`: {hint}", abridged(name)));
            }
        }
        Ok(Some((parsed, start)))
    }

    fn ground_term(&mut self) -> Result<()> {
        self.cursor.go_on_to_term()?;
        let (Parsed { term, variable_places, .. }, _) = self.cursor.term()?;
        if let Some((name, &at)) = term.variables.first().zip(variable_places.first()) {
            return self.cursor.fail(
                at,
                format!("`?{}` is a variable, which only a rule may hold", abridged(name)),
            );
        }
        self.file.terms.push(term);
        Ok(())
    }

    fn iterations(&mut self) -> Result<()> {
        let word = self.cursor.word();
        let is_count = word.len() <= 18 && word.bytes().all(|byte| byte.is_ascii_digit());
        let Some(count) = word.parse().ok().filter(|_| is_count) else {
            return self.cursor.expected("a whole number of up to 18 digits");
        };
        if let Some(earlier) = self.file.iterations.replace(count).filter(|&n| n != count) {
            return self
                .cursor
                .fail(self.cursor.at, format!("an earlier line says `iterations {earlier}`"));
        }
        self.cursor.skip(word.len());
        Ok(())
    }

    fn cost(&mut self) -> Result<()> {
        let (op, word) = (self.operator()?, self.cursor.word());
        let number = atom::number(word).ok().flatten().filter(|n| !matches!(n, Value::Bool(_)));
        let cost = number.and_then(|number| arithmetic::to_float(&number).ok());
        let Some(cost) = cost.filter(|&cost| cost >= 0.0) else {
            return self.cursor.expected("a cost of 0 or more, as in `cost * 4`");
        };
        match self.costs.insert(op.clone(), cost) {
            None => self.file.costs.push((op, cost)),
            Some(earlier) if earlier == cost => {}
            Some(earlier) => {
                return self
                    .cursor
                    .fail(self.cursor.at, format!("an earlier line gives it the cost {earlier}"));
            }
        }
        self.cursor.skip(word.len());
        Ok(())
    }

    fn fold(&mut self) -> Result<()> {
        let start = self.cursor.at;
        match self.operator()?.as_text().and_then(Operation::from_name) {
            Some(operation) => self.file.folds.push(operation),
            None => {
                return self.cursor.expected_at(start, &format!("one of {}", operation_names()));
            }
        }
        Ok(())
    }

    fn commutative(&mut self) -> Result<()> {
        // The words of another language's comment would each become commutative.
        let word = self.cursor.word();
        if ["//", "--", "/*"].iter().any(|opener| word.starts_with(opener)) {
            return self.cursor.slip("a comment starts with `;`");
        }
        let op = self.operator()?;
        self.file.commutative.push(op);
        Ok(())
    }

    fn operator(&mut self) -> Result<Value> {
        let word = self.cursor.word();
        if self.cursor.is_at_line_end() || word.is_empty() {
            return self.cursor.expected("an operator");
        }
        let opens_list = word.starts_with(['[', '{']) && !word.contains([']', '}']);
        let is_in_ticks = word.len() > 2 && word.starts_with('\'') && word.ends_with('\'');
        if !word.starts_with('"')
            && word.len() > 1
            && (word.contains(',') || opens_list || is_in_ticks)
        {
            return self.cursor.slip("operators have only spaces between them");
        }
        let (op, length) = match atom::read(self.cursor.rest()) {
            Ok((Atom::Number(number), length)) => (number, length),
            Ok((Atom::Text(name), length)) => (Value::from(&*name), length),
            Ok((Atom::Variable(_), _)) => {
                return self.cursor.slip("a variable can't be an operator");
            }
            Err((within, cause)) => return self.cursor.fail(self.cursor.at + within, cause),
        };
        self.cursor.skip(length);
        Ok(op)
    }
}

fn operation_names() -> String {
    Operation::BY_NAME.map(|(name, _)| name).join(" ")
}
