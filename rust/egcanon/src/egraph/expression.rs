//! Expressions over classes: register programs that guards, actions and merges run.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{ClassId, EGraph, Error, OpId, Operation, Result, Value};

/// A function that an expression can call, and that may use the graph.
pub trait Primitive: Send + Sync {
    /// Its value for these arguments, or None if it has none.
    fn call(&self, graph: &mut Access, arguments: &[Value]) -> Result<Option<Value>>;

    /// Whether it must run on the thread that called the engine, as Python's functions must.
    fn needs_calling_thread(&self) -> bool {
        false
    }

    /// Whether its value depends on which classes are one, as a set's length does. An iteration
    /// then holds its unions back until every action that calls it has run.
    fn compares_classes(&self) -> bool {
        false
    }
}

impl fmt::Debug for dyn Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Primitive")
    }
}

impl PartialEq for dyn Primitive {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

impl Eq for dyn Primitive {}

impl Hash for dyn Primitive {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::from_ref(self).addr().hash(state);
    }
}

/// What an expression may do with the graph.
pub enum Access<'a> {
    /// Only look, as in a search.
    Read(&'a EGraph),
    /// Add rows too, as in an action.
    Write(&'a mut EGraph),
}

impl Access<'_> {
    /// The graph, to read.
    pub fn graph(&self) -> &EGraph {
        match self {
            Self::Read(graph) => graph,
            Self::Write(graph) => graph,
        }
    }

    /// The graph, if it may be changed.
    pub fn writable(&mut self) -> Option<&mut EGraph> {
        if let Self::Write(graph) = self { Some(graph) } else { None }
    }

    /// The class of a row, which is added if it is new and may be. A container is put in order.
    pub fn row(&mut self, op: OpId, children: &[ClassId]) -> Result<Option<ClassId>> {
        let normal = self.graph().normal_items(op, children);
        let children = normal.as_deref().unwrap_or(children);
        match self {
            Self::Read(graph) => Ok(graph.find_row(op, children)),
            Self::Write(graph) => graph.add_derived(op, children).map(Some),
        }
    }

    /// The class of a value's leaf, which is added if it is new and may be.
    pub fn leaf(&mut self, value: &Value) -> Result<Option<ClassId>> {
        match self {
            Self::Read(graph) => graph.find_leaf(value),
            Self::Write(graph) => graph.add_leaf(value).map(Some),
        }
    }
}

/// Names the value of one of an expression's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

/// One step of an [`Expression`]. Bare numbers are places among its arguments, which are classes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Instruction {
    /// This value.
    Literal(Value),
    /// The class itself.
    Class(u32),
    /// The value of the class's one leaf.
    Leaf(u32),
    /// The class's constant at the start of the iteration.
    Constant(u32),
    /// Whether it had one.
    HasConstant(u32),
    /// The analysis's value for the class at the start of the iteration.
    Data(u32),
    /// Whether two classes were one.
    Same(u32, u32),
    /// An operator of the expression language.
    Apply(Operation, Vec<Register>),
    /// One of the graph's named functions.
    Function(Arc<str>, Vec<Register>),
    /// A primitive.
    Call(Arc<dyn Primitive>, Vec<Register>),
    /// An earlier value.
    Copy(Register),
    /// If a value's truth is `when`, it becomes that of `to`, and all up to that is skipped.
    Branch {
        /// The value to test.
        on: Register,
        /// The truth that takes the branch.
        when: bool,
        /// A later instruction.
        to: Register,
    },
}

/// What an expression reads of its arguments. Equal inputs give equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Class(usize),
    Constant(usize),
    Data(usize),
    Same(usize, usize),
}

/// A program whose value is that of its last instruction. If any has no value, neither has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expression {
    instructions: Vec<Instruction>,
    inputs: Vec<Input>,
    arity: usize,
}

/// Working memory for running expressions.
#[derive(Default)]
pub(crate) struct Registers {
    values: Vec<Value>,
    operands: Vec<Value>,
}

impl Expression {
    /// Appends an instruction, which may read only the registers of earlier ones.
    pub fn push(&mut self, instruction: Instruction) -> Register {
        let input = match instruction {
            Instruction::Class(a) | Instruction::Leaf(a) => Some(Input::Class(a as usize)),
            Instruction::Constant(a) | Instruction::HasConstant(a) => {
                Some(Input::Constant(a as usize))
            }
            Instruction::Data(a) => Some(Input::Data(a as usize)),
            Instruction::Same(a, b) => Some(Input::Same(a as usize, b as usize)),
            _ => None,
        };
        if let Some(input) = input.filter(|input| !self.inputs.contains(input)) {
            let (Input::Class(a) | Input::Constant(a) | Input::Data(a) | Input::Same(a, _)) = input;
            let last = if let Input::Same(_, b) = input { a.max(b) } else { a };
            self.arity = self.arity.max(last + 1);
            self.inputs.push(input);
        }
        self.instructions.push(instruction);
        Register(self.instructions.len() as u32 - 1)
    }

    /// Points a branch at the instruction that it skips to.
    pub(crate) fn set_target(&mut self, branch: Register, target: Register) {
        if let Instruction::Branch { to, .. } = &mut self.instructions[branch.0 as usize] {
            *to = target;
        }
    }

    pub(crate) fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub(crate) fn compares_classes(&self) -> bool {
        self.instructions.iter().any(|instruction| {
            matches!(instruction, Instruction::Call(primitive, _) if primitive.compares_classes())
        })
    }

    pub(crate) fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// How many arguments it needs.
    pub(crate) fn arity(&self) -> usize {
        self.arity
    }

    /// Its value for these classes, or None if it has none.
    pub fn evaluate(&self, graph: &mut Access, arguments: &[ClassId]) -> Result<Option<Value>> {
        if arguments.len() < self.arity
            || arguments.iter().any(|&c| graph.graph().find(c).is_none())
        {
            return Err(Error::Input(format!(
                "the expression needs {} classes of this graph",
                self.arity
            )));
        }
        self.run(graph, arguments, &mut Registers::default())
    }

    pub(crate) fn run(
        &self,
        access: &mut Access,
        arguments: &[ClassId],
        Registers { values, operands }: &mut Registers,
    ) -> Result<Option<Value>> {
        values.clear();
        while let Some(instruction) = self.instructions.get(values.len()) {
            let (graph, class) = (access.graph(), |argument: u32| arguments[argument as usize]);
            let constant = |argument| graph.snapshot().constants.get(class(argument).0);
            if let Instruction::Apply(_, registers)
            | Instruction::Function(_, registers)
            | Instruction::Call(_, registers) = instruction
            {
                operands.clear();
                operands
                    .extend(registers.iter().map(|register| values[register.0 as usize].clone()));
            }
            let value = match *instruction {
                Instruction::Literal(ref value) => Some(value.clone()),
                Instruction::Class(a) => graph.find(class(a)).map(Value::Class),
                Instruction::Leaf(a) => Some(graph.leaf_value(class(a)).clone()),
                Instruction::Constant(a) => {
                    constant(a).map(|op| graph.operators().value(OpId(op)).clone())
                }
                Instruction::HasConstant(a) => Some(Value::Bool(constant(a).is_some())),
                Instruction::Data(a) => graph.data_at_start(class(a)).cloned(),
                Instruction::Same(a, b) => Some(Value::Bool(class(a) == class(b))),
                Instruction::Apply(operation, _) => operation.apply(operands)?,
                Instruction::Function(ref name, _) => {
                    graph.function(name)?.call(operands)?.filter(|value| !value.is_too_large())
                }
                Instruction::Call(ref primitive, _) => primitive.call(access, operands)?,
                Instruction::Copy(register) => Some(values[register.0 as usize].clone()),
                Instruction::Branch { on, when, to } => {
                    let value = values[on.0 as usize].clone();
                    if value.truth()? == when {
                        values.resize(to.0 as usize, Value::Bool(false));
                    }
                    Some(value)
                }
            };
            let Some(value) = value else { return Ok(None) };
            values.push(value);
        }
        Ok(values.pop())
    }
}
