//! Lowers checked rules, queries and merges to the engine's.
//!
//! Terms that a query equates form one group. A group that a
//! table's row holds is a variable of the join. Any other is a literal or is computed by a
//! primitive, and is written out in each expression that uses it.

mod actions;
mod calls;
mod ground;
mod groups;
mod merge;
mod query;

use std::sync::Arc;

use egcanon::saturate::{Rule, RuleBuilder, Variable};
use egcanon::{Expression, Instruction, Register};

use self::calls::Call;
pub(crate) use self::calls::{no_value, panicked};
pub(crate) use self::ground::look_up_ground_terms;
use self::groups::Groups;
pub(crate) use self::merge::{merge, no_merge, relation_merge};
use crate::check::{Op, TermId, Terms};
use crate::error::Result;
use crate::limits::{MAX_QUERY_TERMS, MAX_RULE_TERMS};
use crate::primitives::Context;
use crate::scope::Scope;
use crate::syntax::Form;

/// How a rule is matched.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matching {
    /// Each match once.
    SemiNaive,
    /// The same, but it may read tables in primitives and actions.
    UnsafeSemiNaive,
    /// Every match in every iteration.
    Naive,
    /// For `check` and `:until`, which see subsumed rows too.
    Check,
}

impl Matching {
    pub fn reads(self) -> bool {
        self != Self::SemiNaive
    }
}

/// Where a group's value comes from. The first of these that it has is used.
#[derive(Clone, Copy, Default)]
struct Binding {
    /// A literal or a global, which gets its variable when one is needed.
    constant: Option<TermId>,
    variable: Option<Variable>,
    /// The call that computes it.
    definition: Option<TermId>,
    /// Whether an atom binds its variable, and not just `fixed`.
    is_in_atom: bool,
    /// Its register, in the expression that has this serial number.
    register: Option<(usize, Register)>,
}

/// An expression that is being written, and the variables that it takes.
#[derive(Default)]
struct Draft {
    serial: usize,
    expression: Expression,
    arguments: Vec<Variable>,
}

impl Draft {
    fn call(&mut self, call: Call, arguments: Vec<Register>) -> Register {
        self.expression.push(Instruction::Call(Arc::new(call), arguments))
    }
}

struct Lowering<'a> {
    scope: &'a mut Scope,
    terms: &'a Terms,
    command: Form<'a>,
    matching: Matching,
    /// What the expressions that are now being written may do.
    context: Context,
    rule: RuleBuilder,
    groups: Groups,
    /// By each group's leader.
    bindings: Vec<Binding>,
    present: Option<Variable>,
    /// The columns of the atom that is being added.
    keys: Vec<Variable>,
    drafts: usize,
}

/// The rule whose query is `terms` up to `query_end`, and whose actions go on up to `end`.
pub(crate) fn rule(
    scope: &mut Scope,
    terms: &mut Terms,
    command: Form,
    [query_end, end]: [usize; 2],
    matching: Matching,
    name: &str,
) -> Result<Rule> {
    for (count, most, what) in
        [(query_end, MAX_QUERY_TERMS, "query"), (end, MAX_RULE_TERMS, "rule")]
    {
        if count > most {
            return Err(
                command.error(format!("the {what} has {count} terms, over the limit of {most}"))
            );
        }
    }
    ground::fold_literals(scope, terms, end)?;
    let mut lowering = Lowering {
        groups: Groups::new(scope, terms, command, query_end, end)?,
        scope,
        terms,
        command,
        matching,
        context: Context { reads: matching.reads(), writes: false },
        rule: RuleBuilder::with_capacity(query_end, end - query_end),
        keys: Vec::new(),
        bindings: vec![Binding::default(); end],
        present: None,
        drafts: 0,
    };
    lowering.query(query_end)?;
    lowering.context.writes = true;
    lowering.actions(query_end..end)?;
    let mut rule = lowering.rule;
    match matching {
        Matching::Naive => rule.naive(),
        Matching::Check => rule.include_subsumed(),
        Matching::SemiNaive | Matching::UnsafeSemiNaive => {}
    }
    Ok(rule.build(name)?)
}

impl Lowering<'_> {
    fn binding(&mut self, term: TermId) -> &mut Binding {
        &mut self.bindings[self.groups.leader(term)]
    }

    /// The variable of a term's class. One that is computed gets it from an action.
    fn variable(&mut self, term: TermId) -> Result<Variable> {
        let binding = *self.binding(term);
        let variable = match (binding.variable, binding.constant.map(|id| &self.terms.list[id].op))
        {
            (Some(variable), _) => return Ok(variable),
            (None, Some(Op::Literal(value))) => self.rule.fixed(self.scope.graph.add_leaf(value)?),
            (None, Some(Op::Global(class))) => self.rule.fixed(*class),
            _ => {
                let mut draft = self.draft();
                self.write(&mut draft, term)?;
                self.rule.evaluate(draft.expression, &draft.arguments)
            }
        };
        self.binding(term).variable = Some(variable);
        Ok(variable)
    }

    fn variables(&mut self, terms: &[TermId]) -> Result<Vec<Variable>> {
        let mut variables = Vec::with_capacity(terms.len());
        for &term in terms {
            variables.push(self.variable(term)?);
        }
        Ok(variables)
    }

    /// The output of a relation's entry that isn't subsumed.
    fn present(&mut self) -> Variable {
        *self.present.get_or_insert_with(|| self.rule.fixed(self.scope.present))
    }

    fn draft(&mut self) -> Draft {
        self.drafts += 1;
        Draft { serial: self.drafts, ..Draft::default() }
    }

    fn register(&mut self, draft: &Draft, term: TermId) -> Option<Register> {
        let (serial, register) = self.binding(term).register?;
        (serial == draft.serial).then_some(register)
    }

    /// Writes the instructions that give a term's value, and returns the last one's register.
    fn write(&mut self, draft: &mut Draft, root: TermId) -> Result<Register> {
        let terms = self.terms;
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            if self.register(draft, term).is_some() {
                pending.pop();
                continue;
            }
            let binding = *self.binding(term);
            let register =
                if let Some(Op::Literal(value)) = binding.constant.map(|id| &terms.list[id].op) {
                    draft.expression.push(Instruction::Literal(value.clone()))
                } else if binding.variable.is_some() || binding.constant.is_some() {
                    draft.arguments.push(self.variable(term)?);
                    draft
                        .expression
                        .push(terms.list[term].sort().read(draft.arguments.len() as u32 - 1))
                } else {
                    let call = binding.definition.expect("every term is grounded");
                    let (waiting, arguments) = (pending.len(), terms.arguments(call).iter().rev());
                    pending.extend(
                        arguments.filter(|&&argument| self.register(draft, argument).is_none()),
                    );
                    if pending.len() > waiting {
                        continue;
                    }
                    self.write_call(draft, call)?
                };
            self.binding(term).register = Some((draft.serial, register));
        }
        Ok(self.register(draft, root).expect("it has just been written"))
    }

    /// Writes one call, whose arguments have their registers.
    fn write_call(&mut self, draft: &mut Draft, call: TermId) -> Result<Register> {
        let arguments = self.terms.arguments(call).iter().map(|&term| self.register(draft, term));
        let arguments = arguments.collect::<Option<_>>().expect("the arguments come first");
        Ok(match &self.terms.list[call].op {
            Op::Call(function) => draft.call(Call::of(self.scope.function(*function)), arguments),
            Op::Primitive(overloads, chosen) => {
                let Scope { sorts, graph, .. } = &mut *self.scope;
                let primitive = overloads[*chosen].primitive(sorts, graph, self.context)?;
                draft.expression.push(Instruction::Call(primitive, arguments))
            }
            _ => unreachable!("only a call computes a value"),
        })
    }
}
