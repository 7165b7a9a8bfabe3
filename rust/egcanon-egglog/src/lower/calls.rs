//! The calls that lowering puts in expressions, beside egglog's own primitives.

use std::sync::Arc;

use egcanon::{Access, ClassId, Error, OpId, Primitive, Result, TableId, Value};

use crate::scope::{Function, Storage};

pub(super) enum Call {
    /// True if its two arguments are the same, and otherwise false.
    Same,
    /// The leader of a global's class.
    Global(ClassId),
    Construct(OpId),
    /// The output of the function of this name, as its class or, if `is_base`, as its value.
    LookUp {
        name: Arc<str>,
        table: TableId,
        is_base: bool,
    },
    /// Fails with this message.
    Fail(String),
}

impl Call {
    /// Calls a constructor or looks up a function.
    pub fn of(function: &Function) -> Self {
        match function.storage {
            Storage::Constructor(op) | Storage::Relation(_, op) => Self::Construct(op),
            Storage::Function(table) => Self::LookUp {
                name: function.name.clone(),
                table,
                is_base: function.output.is_base(),
            },
        }
    }
}

impl Primitive for Call {
    fn call(&self, access: &mut Access, arguments: &[Value]) -> Result<Option<Value>> {
        let mut classes = || arguments.iter().map(|value| access.leaf(value)).collect();
        Ok(match self {
            Self::Same => Some(Value::Bool(arguments[0] == arguments[1])),
            Self::Global(class) => access.graph().find(*class).map(Value::Class),
            Self::Construct(op) => {
                let children: Result<Option<Vec<_>>> = classes();
                let Some(children) = children? else { return Ok(None) };
                access.row(*op, &children)?.map(Value::Class)
            }
            Self::LookUp { name, table, is_base } => {
                let keys: Result<Option<Vec<_>>> = classes();
                let graph = access.graph();
                let output = keys?.and_then(|keys| graph.get(*table, &keys));
                let output = output.ok_or_else(|| Error::Failed(no_value(name)))?;
                Some(if *is_base { graph.leaf_value(output).clone() } else { Value::Class(output) })
            }
            Self::Fail(message) => return Err(Error::Failed(message.clone())),
        })
    }
}

pub(crate) fn no_value(function: &str) -> String {
    format!("the function `{function}` has no value for these arguments")
}

pub(crate) fn panicked(message: &str) -> String {
    format!("panic: {message}")
}
