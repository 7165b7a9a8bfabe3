//! egglog's primitives: their signatures for the declared sorts, and what they compute.

mod call;
mod closures;
mod containers;
mod multisets;
mod scalars;
mod signature;

use std::sync::{Arc, LazyLock};

use egcanon::{Access, Primitive, Value};
use egcanon::{EGraph, Error, OpId, Result};
use hashbrown::HashMap;

use self::call::{Call, Layout, Run};
pub(crate) use self::closures::{Callee, Closure};
pub(crate) use self::scalars::Base;
use self::signature::Definition;
use crate::sorts::{SortId, Sorts};

/// What an expression may do with the graph where it stands, or what a primitive needs to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Context {
    /// Look up functions. An ordinary rule may not, since it isn't run again when they change.
    pub reads: bool,
    /// Add rows and merge classes.
    pub writes: bool,
}

impl Context {
    pub const PURE: Self = Self { reads: false, writes: false };
    pub const WRITE: Self = Self { reads: false, writes: true };
    pub const FULL: Self = Self { reads: true, writes: true };

    pub fn allows(self, needs: Self) -> bool {
        (self.reads || !needs.reads) && (self.writes || !needs.writes)
    }
}

/// A primitive at one signature.
#[derive(Clone)]
pub(crate) struct Overload {
    pub inputs: Vec<SortId>,
    pub output: SortId,
    pub needs: Context,
    body: Body,
    /// Whether it may apply a function value that names one of the user's primitives.
    needs_calling_thread: bool,
}

#[derive(Clone)]
enum Body {
    Builtin(&'static Definition, Layout),
    User(Arc<dyn Primitive>),
    Closure(Arc<Closure>),
}

impl Overload {
    /// The operator of the row that this call makes of its arguments, if that is all it does.
    pub fn row(&self, sorts: &Sorts, graph: &mut EGraph) -> Result<Option<OpId>> {
        match &self.body {
            Body::Builtin(definition, _) if definition.is_row => Ok(sorts.op(self.output)),
            Body::Closure(closure) => closure.declare(graph).map(Some),
            _ => Ok(None),
        }
    }

    /// What the engine calls, for an expression that stands in `context`.
    pub fn primitive(
        &self,
        sorts: &Sorts,
        graph: &mut EGraph,
        context: Context,
    ) -> Result<Arc<dyn Primitive>> {
        let (run, layout): (Run, _) = match &self.body {
            Body::User(primitive) => return Ok(primitive.clone()),
            Body::Builtin(definition, layout) => (definition.run, *layout),
            Body::Closure(closure) => {
                let layout = Layout::new(sorts, self.output, self.output);
                (containers::collect, Layout { op: closure.declare(graph)?, ..layout })
            }
        };
        let needs_calling_thread = self.needs_calling_thread;
        let compares_classes = matches!(
            self.body,
            Body::Builtin(definition, _) if definition.compares_classes(&layout)
        );
        Ok(Arc::new(Bound { run, layout, context, needs_calling_thread, compares_classes }))
    }
}

struct Bound {
    run: Run,
    layout: Layout,
    context: Context,
    needs_calling_thread: bool,
    compares_classes: bool,
}

impl Primitive for Bound {
    fn call(&self, access: &mut Access, arguments: &[Value]) -> Result<Option<Value>> {
        let mut call = Call { access, layout: &self.layout, context: self.context, depth: 0 };
        (self.run)(&mut call, arguments)
    }

    fn needs_calling_thread(&self) -> bool {
        self.needs_calling_thread
    }

    fn compares_classes(&self) -> bool {
        self.compares_classes
    }
}

/// One of the user's primitives. The others rely on each value being of its sort.
struct Checked {
    name: Arc<str>,
    output: SortId,
    primitive: Arc<dyn Primitive>,
}

impl Primitive for Checked {
    fn call(&self, access: &mut Access, arguments: &[Value]) -> Result<Option<Value>> {
        let Some(value) = self.primitive.call(access, arguments)? else { return Ok(None) };
        let admitted = match value {
            Value::Class(_) if !self.output.is_base() => Some(value.clone()),
            _ => self.output.admit(&value),
        };
        admitted.map(Some).ok_or_else(|| {
            let sort = SortId::BASE_NAMES.get(self.output.0 as usize).unwrap_or(&"a class");
            Error::Failed(format!("`{}` returned {value}, where {sort} is expected", self.name))
        })
    }

    fn needs_calling_thread(&self) -> bool {
        self.primitive.needs_calling_thread()
    }
}

static BUILTINS: LazyLock<HashMap<&str, Vec<&Definition>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    let tables = [scalars::ALL, containers::ALL, multisets::ALL, closures::ALL];
    for definition in tables.into_iter().flatten() {
        by_name.entry(definition.name).or_default().push(definition);
    }
    // Its signatures depend on the name that it is given: see `Primitives::closures`.
    by_name.insert("unstable-fn", Vec::new());
    by_name
});

/// egglog's primitives, and those that the user has added.
#[derive(Clone, Default)]
pub(crate) struct Primitives {
    added: Vec<(Arc<str>, Overload)>,
    /// The overloads listed so far, by name and arity, while there were `known_sorts` sorts.
    listed: HashMap<(&'static str, usize), Arc<[Overload]>>,
    known_sorts: usize,
}

impl Primitives {
    pub fn contains(&self, name: &str) -> bool {
        BUILTINS.contains_key(name) || self.added(name).next().is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILTINS.keys().copied().chain(self.added.iter().map(|(name, _)| &**name))
    }

    pub fn add(
        &mut self,
        name: &str,
        inputs: Vec<SortId>,
        output: SortId,
        primitive: Arc<dyn Primitive>,
    ) {
        let needs_calling_thread = primitive.needs_calling_thread();
        let (needs, body) =
            (Context::PURE, Body::User(Arc::new(Checked { name: name.into(), output, primitive })));
        let overload = Overload { inputs, output, needs, body, needs_calling_thread };
        self.added.push((name.into(), overload));
        self.listed.clear();
    }

    fn added(&self, name: &str) -> impl Iterator<Item = &Overload> {
        self.added.iter().filter(move |added| *added.0 == *name).map(|added| &added.1)
    }

    /// Every signature that `name` has at this arity, over the sorts declared so far.
    pub fn overloads(&mut self, sorts: &Sorts, name: &str, arity: usize) -> Arc<[Overload]> {
        if std::mem::replace(&mut self.known_sorts, sorts.ids().len()) != sorts.ids().len() {
            self.listed.clear();
        }
        let builtin = BUILTINS.get_key_value(name);
        if let Some(listed) = builtin.and_then(|(name, _)| self.listed.get(&(*name, arity))) {
            return listed.clone();
        }
        let any_needs_thread = self.added.iter().any(|added| added.1.needs_calling_thread);
        let mut overloads = Vec::new();
        for &definition in builtin.into_iter().flat_map(|builtin| builtin.1) {
            definition.instances(sorts, arity, |this, inputs, output| {
                let body = Body::Builtin(definition, Layout::new(sorts, this, output));
                let needs = definition.needs;
                let needs_calling_thread = any_needs_thread && name.starts_with("unstable-");
                overloads.push(Overload { inputs, output, needs, body, needs_calling_thread });
            });
        }
        for added in self.added(name).filter(|added| added.inputs.len() == arity) {
            // It takes the place of one with the same inputs, or every call would be ambiguous.
            overloads.retain(|other| other.inputs != added.inputs);
            overloads.push(added.clone());
        }
        let overloads = Arc::<[Overload]>::from(overloads);
        if let Some((name, _)) = builtin {
            self.listed.insert((name, arity), overloads.clone());
        }
        overloads
    }

    /// The numbers of arguments that `name` takes, in words.
    pub fn arities(&self, name: &str) -> String {
        let builtin = BUILTINS.get(name).into_iter().flatten().map(|builtin| builtin.arity());
        let added = self.added(name).map(|added| added.inputs.len().to_string());
        let mut arities: Vec<_> = builtin.chain(added).collect();
        arities.sort();
        arities.dedup();
        arities.join(" or ")
    }
}
