//! Compiles the terms that rewrites give as `when` and `let` into expressions.

use std::sync::Arc;

use crate::egraph::Registers;
use crate::error::refuse;
use crate::{
    Access, ClassId, EGraph, Expression, Function, Instruction, Operation, PatternNode, Register,
    Result, Term, Value, Workers,
};

/// The most operators in an expression, with each shared part and each `let` written out.
const MAX_INSTRUCTIONS: usize = 10_000;

/// An expression, and for each of its arguments the number of a rule's variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Compiled {
    pub expression: Expression,
    pub arguments: Vec<usize>,
}

/// The names that an expression may use.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub variables: &'a [Arc<str>],
    pub lets: &'a [(Arc<str>, Term)],
}

/// An operator whose operands are being compiled.
struct Open<'a> {
    term: &'a Term,
    scope: Scope<'a>,
    head: &'a str,
    children: &'a [u32],
    /// The operands so far. For `and` and `or`, the branch after each but the last.
    registers: Vec<Register>,
}

impl Compiled {
    /// Appends the instructions of a term, and returns the register of its value.
    pub fn push<'a>(&mut self, term: &'a Term, scope: Scope<'a>) -> Result<Register> {
        term.pattern.check("an expression", term.variables.len())?;
        let (mut open, mut next) = (Vec::<Open>::new(), (term, scope, term.pattern.len() - 1));
        loop {
            let (term, scope, node) = next;
            if self.expression.instructions().len() + open.len() > MAX_INSTRUCTIONS {
                refuse!("an expression has more than {MAX_INSTRUCTIONS} operators");
            }
            let instruction = match term.pattern.node(node) {
                PatternNode::Variable(variable) => {
                    let name = &term.variables[variable as usize];
                    if let Some(place) = scope.lets.iter().position(|(bound, _)| bound == name) {
                        let (term, lets) = (&scope.lets[place].1, &scope.lets[..place]);
                        next =
                            (term, Scope { lets, ..scope }, term.pattern.len().saturating_sub(1));
                        continue;
                    }
                    Instruction::Constant(self.argument(name, scope)?)
                }
                PatternNode::Row { op, children: [] } => match &term.operators[op as usize] {
                    Value::Class(ClassId(id)) => refuse!(
                        "class {id} is in an expression, which works on constants. To match that \
                         class, put it in the left side; for the number, write `int(id)`"
                    ),
                    value => Instruction::Literal(value.clone()),
                },
                PatternNode::Row { op, children } => {
                    let head = &term.operators[op as usize];
                    let Some(head) = head.as_text() else {
                        refuse!("{head} is no operator of expressions")
                    };
                    if let Some(question) = self.question(head, term, children, scope)? {
                        question
                    } else {
                        open.push(Open { term, scope, head, children, registers: Vec::new() });
                        next = (term, scope, children[0] as usize);
                        continue;
                    }
                }
            };
            let mut value = self.expression.push(instruction);
            next = loop {
                let Some(parent) = open.last_mut() else { return Ok(value) };
                let operation = Operation::from_name(parent.head);
                let stops_at = operation.and_then(|operation| match operation {
                    Operation::And => Some(false),
                    Operation::Or => Some(true),
                    _ => None,
                });
                let child = parent.children.get(parent.registers.len() + 1);
                parent.registers.push(match (child, stops_at) {
                    (Some(_), Some(when)) => {
                        self.expression.push(Instruction::Branch { on: value, when, to: value })
                    }
                    _ => value,
                });
                if let Some(&child) = child {
                    break (parent.term, parent.scope, child as usize);
                }
                let (head, mut registers) = (parent.head, std::mem::take(&mut parent.registers));
                open.pop();
                if stops_at.is_some() {
                    registers.pop();
                    value = self.expression.push(Instruction::Copy(value));
                    registers
                        .into_iter()
                        .for_each(|branch| self.expression.set_target(branch, value));
                    continue;
                }
                value = self.expression.push(match operation {
                    Some(operation) if operation.takes(registers.len()) => {
                        self.check_comparison(operation, &registers)?;
                        Instruction::Apply(operation, registers)
                    }
                    Some(_) => refuse!("`{head}` can't take {} operands", registers.len()),
                    None => Instruction::Function(head.into(), registers),
                });
            };
        }
    }

    /// Refuses to compare a constant with a string, since the answer is the same for every match.
    fn check_comparison(&self, operation: Operation, operands: &[Register]) -> Result<()> {
        let (Operation::Equal | Operation::NotEqual, &[a, b]) = (operation, operands) else {
            return Ok(());
        };
        match [a, b].map(|register| &self.expression.instructions()[register.0 as usize]) {
            [Instruction::Constant(_), Instruction::Literal(text @ Value::Text(_))]
            | [Instruction::Literal(text @ Value::Text(_)), Instruction::Constant(_)] => refuse!(
                "an expression compares a variable with the string {text}, but a variable there is \
                 its class's constant, which is a number. To match a name, put it in the left side"
            ),
            _ => Ok(()),
        }
    }

    /// The instruction for an operator that asks about classes, if `head` is one.
    fn question(
        &mut self,
        head: &str,
        term: &Term,
        children: &[u32],
        scope: Scope,
    ) -> Result<Option<Instruction>> {
        let usage = match head {
            "constant?" => "(constant? ?a)",
            "data" => "(data ?a)",
            "same?" => "(same? ?a ?b)",
            _ => return Ok(None),
        };
        let arguments = children.iter().map(|&child| match term.pattern.node(child as usize) {
            PatternNode::Variable(variable) => {
                self.argument(&term.variables[variable as usize], scope)
            }
            _ => refuse!("`{head}` asks about classes, so it takes variables, as in {usage}"),
        });
        Ok(Some(match (head, &arguments.collect::<Result<Vec<u32>>>()?[..]) {
            ("constant?", &[a]) => Instruction::HasConstant(a),
            ("data", &[a]) => Instruction::Data(a),
            ("same?", &[a, b]) => Instruction::Same(a, b),
            _ => refuse!("`{head}` is written {usage}"),
        }))
    }

    fn argument(&mut self, name: &str, scope: Scope) -> Result<u32> {
        let Some(variable) = scope.variables.iter().position(|known| **known == *name) else {
            refuse!("an expression has ?{name}, which nothing on the left binds");
        };
        let place =
            self.arguments.iter().position(|&known| known == variable).unwrap_or_else(|| {
                self.arguments.push(variable);
                self.arguments.len() - 1
            });
        Ok(place as u32)
    }
}

/// The value of an expression outside any graph, where `data` has none.
///
/// `constants` and `same` go by the numbers of the term's variables.
pub fn evaluate(
    term: &Term,
    constants: &[Option<Value>],
    same: &dyn Fn(usize, usize) -> bool,
    functions: &dyn Fn(&str) -> Option<Arc<dyn Function>>,
) -> Result<Option<Value>> {
    let (mut compiled, mut graph) = (Compiled::default(), EGraph::new(&[], Workers::new(1))?);
    compiled.push(term, Scope { variables: &term.variables, lets: &[] })?;
    let variable = |argument: u32| compiled.arguments[argument as usize];
    let constant = |argument| constants.get(variable(argument)).cloned().flatten();
    let mut closed = Expression::default();
    for instruction in compiled.expression.instructions() {
        if let Instruction::Function(name, _) = instruction {
            functions(name).into_iter().for_each(|function| graph.set_function(name, function));
        }
        closed.push(match *instruction {
            // Left as it is, it finds no constant in the empty graph.
            Instruction::Constant(a) => {
                constant(a).map_or(instruction.clone(), Instruction::Literal)
            }
            Instruction::HasConstant(a) => Instruction::Literal(constant(a).is_some().into()),
            Instruction::Same(a, b) => Instruction::Literal(same(variable(a), variable(b)).into()),
            _ => instruction.clone(),
        });
    }
    let arguments = vec![ClassId(0); compiled.arguments.len()];
    closed.run(&mut Access::Read(&graph), &arguments, &mut Registers::default())
}
