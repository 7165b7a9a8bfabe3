//! Rules that say that a pattern equals another, written as terms.

use std::sync::Arc;

use super::actions::{Operand, Target};
use super::builder::{RuleBuilder, Variable};
use super::conditions::{Compiled, Scope};
use super::rule::{Parts, Rule};
use super::source::Source;
use crate::error::refuse;
use crate::matching::Head;
use crate::{FileRule, Instruction, Pattern, PatternNode, Result, Term, Value};

/// Says that each class which holds `lhs` equals `rhs`.
///
/// ```
/// let rule = egcanon::saturate::Rewrite {
///     name: "merge shifts".into(),
///     lhs: "(<< (<< ?x ?a) ?b)".parse()?,
///     rhs: Some("(<< ?x ?c)".parse()?),
///     when: Some("(>= (min ?a ?b) 0)".parse()?),
///     lets: vec![("c".into(), "(+ ?a ?b)".parse()?)],
///     ..Default::default()
/// }
/// .compile()?;
/// assert_eq!(rule.variables().len(), 3);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    /// What reports and explanations call it.
    pub name: String,
    /// The pattern to match.
    pub lhs: Term,
    /// Without one, [`Callbacks::build`](super::Callbacks::build) makes one for each match.
    pub rhs: Option<Term>,
    /// Each says that a variable's class holds a pattern. The variable may be a new one.
    pub premises: Vec<(Arc<str>, Term)>,
    /// An expression that must be true.
    pub when: Option<Term>,
    /// More variables, each the leaf of an expression's value. Each may use those before it.
    pub lets: Vec<(Arc<str>, Term)>,
    /// Whether [`Callbacks::accepts`](super::Callbacks::accepts) is asked about each match.
    pub is_guarded: bool,
    /// Whether the left side's top row is subsumed.
    pub subsumes: bool,
}

impl From<FileRule> for Rewrite {
    fn from(FileRule { name, lhs, rhs, when, .. }: FileRule) -> Self {
        Self { name, lhs, rhs: Some(rhs), when, ..Self::default() }
    }
}

impl Rule {
    /// The rewrite from one pattern to another, named after their text.
    pub fn parse(lhs: &str, rhs: &str) -> Result<Self> {
        let name = format!("{lhs} => {rhs}");
        Rewrite { name, lhs: lhs.parse()?, rhs: Some(rhs.parse()?), ..Rewrite::default() }.compile()
    }
}

/// A rewrite's query, as far as it has been built.
struct Left {
    builder: RuleBuilder,
    source: Source,
    /// One for each of the source's variables.
    variables: Vec<Variable>,
    atoms: usize,
}

impl Rewrite {
    /// The rule, unless no graph could run it.
    pub fn compile(&self) -> Result<Rule> {
        let mut source =
            Source { rhs: self.rhs.clone(), is_guarded: self.is_guarded, ..Source::default() };
        let in_premises =
            self.premises.iter().flat_map(|(name, term)| [name].into_iter().chain(&term.variables));
        for name in self.lhs.variables.iter().chain(in_premises) {
            source.variables.extend(source.number(name).is_none().then(|| Arc::clone(name)));
        }
        self.compile_expressions(&mut source)?;
        let premises = self.premises.iter().chain(&self.lets).map(|(_, term)| term);
        [&self.lhs]
            .into_iter()
            .chain(&self.when)
            .chain(premises)
            .try_for_each(|term| source.check_strings(term))?;
        let lets = self.lets.iter().map(|(_, term)| term);
        lets.chain(&self.when).try_for_each(|term| source.check_question_marks(term))?;
        if let Some(name @ Value::Text(_)) = self.when.as_ref().and_then(Term::as_leaf) {
            refuse!(
                "the guard is the bare name {name}, which tests nothing: \
                 write a call such as `(name ?a)`, or `True` or `False`"
            );
        }

        let mut builder = RuleBuilder::with_capacity(self.lhs.pattern.len(), 0);
        let variables = source.variables.iter().map(|_| builder.variable()).collect();
        let mut left = Left { builder, source, variables, atoms: 0 };
        let (lhs, classes) = left.add(&self.lhs)?;
        let top = left.atoms.saturating_sub(1);
        for (name, term) in &self.premises {
            let (subject, (pattern, classes)) =
                (left.source.number(name).unwrap_or_default(), left.add(term)?);
            left.builder.equate(left.variables[subject], classes[pattern.len() - 1]);
            left.source.premises.push((subject as u32, pattern));
        }
        let Left { mut builder, mut source, variables, .. } = left;
        let Compiled { expression, arguments } = &source.condition;
        if !expression.instructions().is_empty() && !source.checks_after_guard() {
            builder.filter(
                expression.clone(),
                &Vec::from_iter(arguments.iter().map(|&v| variables[v])),
            );
        }
        let mut outputs = [&[classes[lhs.len() - 1]], &variables[..]].concat();
        let rhs =
            self.rhs.as_ref().map(|rhs| source.actions(rhs, |value| Ok(builder.operator(value))));
        let mut actions = rhs.transpose()?.unwrap_or_default();
        if self.subsumes {
            let PatternNode::Row { op, children } = lhs.node(lhs.len() - 1) else {
                refuse!("the left side is a bare variable, so it has no row to subsume");
            };
            let columns = outputs.len()..outputs.len() + children.len();
            let nodes = columns
                .map(|column| actions.push_operand(Operand::Column(column)))
                .collect::<Result<_>>()?;
            actions.effects.push((Target::Subsume(op), nodes));
            outputs.extend(children.iter().map(|&child| classes[child as usize]));
        }
        source.lhs = lhs;
        let parts = builder.into_parts(&outputs, top)?;
        Ok(Rule(Arc::new(Parts {
            name: self.name.clone(),
            actions,
            source: Some(source),
            ..parts
        })))
    }

    fn compile_expressions(&self, source: &mut Source) -> Result<()> {
        let (scope, mut condition) =
            (Scope { variables: &source.variables, lets: &self.lets }, Compiled::default());
        let mut lets = Vec::new();
        for (place, (name, term)) in self.lets.iter().enumerate() {
            if source.number(name).is_some()
                || self.lets[..place].iter().any(|(other, _)| other == name)
            {
                refuse!("`let` binds ?{name}, which is bound already");
            }
            let mut compiled = Compiled::default();
            compiled.push(term, Scope { lets: &self.lets[..place], ..scope })?;
            lets.push((Arc::clone(name), compiled));
        }
        let when = self.when.as_ref().map(|when| condition.push(when, scope)).transpose()?;
        if !self.lets.is_empty() {
            // The guard comes first, since it may be what keeps a `let` from failing.
            let branch = when.map(|on| {
                condition.expression.push(Instruction::Branch { on, when: false, to: on })
            });
            for (place, (_, term)) in self.lets.iter().enumerate() {
                condition.push(term, Scope { lets: &self.lets[..place], ..scope })?;
            }
            let end = condition.expression.push(Instruction::Literal(true.into()));
            branch.into_iter().for_each(|branch| condition.expression.set_target(branch, end));
        }
        (source.lets, source.condition) = (lets, condition);
        Ok(())
    }
}

impl Left {
    /// Adds a pattern's atoms. Returns it over the rule's own numbers, with each node's class.
    fn add(&mut self, term: &Term) -> Result<(Pattern, Vec<Variable>)> {
        term.pattern.check("the left side", term.variables.len())?;
        let numbers: Vec<usize> =
            term.variables.iter().filter_map(|name| self.source.number(name)).collect();
        let (len, mut own) = (term.pattern.len(), Vec::new());
        let (mut pattern, mut classes) = (Pattern::with_capacity(len), Vec::with_capacity(len));
        for node in term.pattern.nodes() {
            let number = match node {
                PatternNode::Variable(variable) => numbers[variable as usize],
                PatternNode::Row { op, children } => match term.operators[op as usize] {
                    Value::Class(class) if children.is_empty() => {
                        self.variables.push(self.builder.fixed(class));
                        self.source.num_classes_named += 1;
                        self.variables.len() - 1
                    }
                    ref value => {
                        let (op, class) = (self.builder.operator(value), self.builder.variable());
                        own.clear();
                        own.extend(children.iter().map(|&child| classes[child as usize]));
                        self.builder.atom(Head::Operator(op), class, &own);
                        self.atoms += 1;
                        pattern.push_row(op, children)?;
                        classes.push(class);
                        continue;
                    }
                },
            };
            pattern.push_variable(number as u32)?;
            classes.push(self.variables[number]);
        }
        Ok((pattern, classes))
    }
}
