//! The type checker: turns a command's expressions, facts and actions into [`Terms`].
//!
//! A declared function fixes the sorts of its arguments as it is read. Only what that leaves open,
//! such as `+` between variables that a later fact binds, waits for the passes in `infer`.

mod infer;
mod statements;
mod terms;

use egcanon::Value;

pub(crate) use self::terms::{Op, TermId, Terms};
use crate::advice::counted;
use crate::error::{Error, Result};
use crate::primitives::Context;
use crate::scope::{Function, FunctionId, Meaning, Scope, Storage};
use crate::sorts::{self, SortId};
use crate::syntax::{Form, Item, Name, Symbol};

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Position {
    /// In a fact, where an unknown name is a new variable. `reads` is true in a `:naive` rule.
    Query {
        reads: bool,
    },
    /// In an action of a rule, or at the top level.
    Action {
        reads: bool,
    },
    Merge,
}

impl Position {
    pub const TOP_LEVEL: Self = Self::Action { reads: true };

    pub fn context(self) -> Context {
        match self {
            Self::Query { reads } => Context { reads, writes: false },
            Self::Action { reads } => Context { reads, writes: true },
            Self::Merge => Context::WRITE,
        }
    }
}

/// Checks one command.
pub(crate) struct Checker<'s, 'a> {
    scope: &'s mut Scope,
    terms: &'s mut Terms,
    command: Form<'a>,
    position: Position,
    /// How many terms came before the first action.
    query_len: usize,
    query_context: Context,
}

impl<'s, 'a> Checker<'s, 'a> {
    pub fn new(
        scope: &'s mut Scope,
        terms: &'s mut Terms,
        command: Form<'a>,
        position: Position,
    ) -> Self {
        terms.clear();
        let query_len = if matches!(position, Position::Query { .. }) { usize::MAX } else { 0 };
        Self { scope, terms, command, position, query_len, query_context: position.context() }
    }

    /// How many terms there are so far.
    pub fn len(&self) -> usize {
        self.terms.list.len()
    }

    /// Ends a rule's facts and begins its actions. Returns how many terms the facts have.
    pub fn begin_actions(&mut self) -> usize {
        self.query_len = self.len();
        self.position = Position::Action { reads: self.query_context.reads };
        self.query_len
    }

    /// Adds a variable of a known sort, such as a merge's `old`.
    pub fn parameter(&mut self, symbol: Symbol, sort: SortId) {
        let term = self.terms.push(Op::Variable, Some(sort), 0, self.command.node);
        self.bind(symbol, term);
    }

    pub fn expression(&mut self, form: Form<'a>) -> Result<TermId> {
        self.operand(form)?;
        Ok(self.terms.stack.pop().expect("an expression leaves its term"))
    }

    /// An expression that must have this sort. `role` says why.
    pub fn expression_of(&mut self, form: Form<'a>, sort: SortId, role: &str) -> Result<TermId> {
        let term = self.expression(form)?;
        match self.assign(term, sort) {
            Ok(()) => Ok(term),
            Err(found) => Err(self.mismatch(form, role, sort, found)),
        }
    }

    /// Checks an expression, and leaves its term on the stack.
    fn operand(&mut self, expression: Form<'a>) -> Result<()> {
        for node in expression.nodes() {
            let form = expression.at(node);
            let mut literal =
                |sort, value| self.terms.push_shared(Op::Literal(value), sort, 0, node);
            let term = match form.item() {
                Item::Name { symbol, is_head: true } => {
                    if !matches!(self.scope.meanings.get(symbol), Meaning::Function(_)) {
                        self.require_callable(form.name("a function")?)?;
                    }
                    continue;
                }
                Item::Name { symbol, .. } => self.name(form, symbol)?,
                Item::Int(number) => literal(SortId::I64, Value::Int(number)),
                Item::Float(number) => literal(SortId::F64, sorts::float(number)),
                Item::Bool(truth) => literal(SortId::BOOL, Value::Bool(truth)),
                Item::String(_) => literal(SortId::STRING, Value::Text(form.string("")?.clone())),
                Item::List { len: 0, .. } => literal(SortId::UNIT, sorts::UNIT),
                Item::List { first, len, is_call: true } => {
                    self.call(form, form.at(first), len as usize - 1)?
                }
                Item::List { .. } => return Err(form.expected("a call, which starts with a name")),
            };
            self.terms.stack.push(term);
        }
        Ok(())
    }

    fn local(&self, symbol: Symbol) -> Option<TermId> {
        let (command, term) = self.terms.locals.get(symbol);
        (command == self.terms.command).then_some(term)
    }

    fn bind(&mut self, symbol: Symbol, term: TermId) {
        self.terms.locals.set(symbol, (self.terms.command, term));
    }

    fn name(&mut self, form: Form<'a>, symbol: Symbol) -> Result<TermId> {
        if let Some(term) = self.local(symbol) {
            return Ok(term);
        }
        match self.scope.meanings.get(symbol) {
            Meaning::Global(global) => return Ok(self.global(global, form)),
            Meaning::Function(id) if self.scope.function(id).is_let => {
                return self.call_function(form, id, 0);
            }
            _ => {}
        }
        let name = form.name("a variable")?;
        if !matches!(self.position, Position::Query { .. }) {
            return Err(self.unbound(name));
        }
        let term = self.terms.push(Op::Variable, None, 0, form.node);
        if name.text != "_" {
            self.require_new_local(name)?;
            self.bind(symbol, term);
        }
        Ok(term)
    }

    fn global(&mut self, global: u32, form: Form<'a>) -> TermId {
        let global = &self.scope.globals[global as usize];
        let op = Op::constant(self.scope.value_of(global.sort, global.class));
        self.terms.push_shared(op, global.sort, 0, form.node)
    }

    fn unbound(&self, name: Name) -> Error {
        if let Meaning::Function(_) = self.scope.meanings.get(name.symbol) {
            let text = name.text;
            return name.form.error(format!("`{text}` is not a variable: call it as `({text})`"));
        }
        let locals = self
            .command
            .names()
            .filter(|name| self.local(name.symbol).is_some())
            .map(|name| name.text);
        let globals = self.scope.globals.iter().map(|global| &*global.name);
        self.scope.not_a("variable", name, locals.chain(globals))
    }

    /// egglog lets a variable shadow nothing.
    fn require_new_local(&self, name: Name) -> Result<()> {
        let text = name.text;
        Err(name.form.error(if let Some(what) = self.scope.describe(name.symbol) {
            let is_callable = matches!(self.scope.meanings.get(name.symbol), Meaning::Function(_));
            let advice = if is_callable { format!("; a call is `({text})`") } else { "".into() };
            format!("`{text}` is {what}, so a variable can't have that name{advice}")
        } else if self.scope.is_global_stem.get(name.symbol) {
            format!("a variable can't be named `{text}`, since there is a global `${text}`")
        } else if self.local(name.symbol).is_some() {
            format!("the variable `{text}` is already bound")
        } else {
            return Ok(());
        }))
    }

    /// Comes before the arguments are checked, whose errors would mislead if the head is misspelt.
    fn require_callable(&self, head: Name) -> Result<()> {
        let (scope, text) = (&*self.scope, head.text);
        if scope.primitives.contains(text)
            || matches!(scope.meanings.get(head.symbol), Meaning::Global(_))
        {
            return Ok(());
        }
        let keywords = crate::commands::KEYWORDS.iter().chain(statements::KEYWORDS).copied();
        if keywords.clone().any(|keyword| keyword == text) {
            return Err(head
                .form
                .error(format!("`{text}` is not an expression, and can't be here")));
        }
        let commands = keywords.filter(|_| head.form.node == *self.command.nodes().start());
        let known = scope.function_names().chain(scope.primitives.names());
        Err(scope.not_a("function", head, known.chain(commands)))
    }

    /// A call whose arguments are the top `arity` of the stack.
    fn call(&mut self, form: Form<'a>, head: Form<'a>, arity: usize) -> Result<TermId> {
        let Item::Name { symbol, .. } = head.item() else { unreachable!("a call has a head") };
        match self.scope.meanings.get(symbol) {
            Meaning::Function(id) => self.call_function(form, id, arity),
            Meaning::Global(global) if arity == 0 => Ok(self.global(global, form)),
            _ => self.call_primitive(form, head.name("a function")?, arity),
        }
    }

    fn call_function(&mut self, form: Form<'a>, id: FunctionId, arity: usize) -> Result<TermId> {
        self.check_keys(form, id, arity)?;
        let function = self.scope.function(id);
        let is_lookup = matches!(function.storage, Storage::Function(_)) && !function.is_let;
        if is_lookup && self.position == (Position::Action { reads: false }) {
            return Err(form.error(format!(
                "a rule's actions can't look up the function `{}`: bind its value in the query, \
                 as in `(= value {})`, or mark the rule `:naive`",
                function.name,
                form.place().summary(60)
            )));
        }
        Ok(self.terms.push_shared(Op::Call(id), function.output, arity, form.node))
    }

    /// Checks the top `arity` of the stack against a function's inputs.
    #[inline]
    fn check_keys(&mut self, form: Form<'a>, id: FunctionId, arity: usize) -> Result<()> {
        let (inputs, Terms { list, stack, .. }) =
            (&*self.scope.function(id).inputs, &mut *self.terms);
        let mut keys = stack[stack.len() - arity..].iter().zip(inputs);
        if arity == inputs.len()
            && keys.all(|(&key, &sort)| *list[key].sort.get_or_insert(sort) == sort)
        {
            return Ok(());
        }
        Err(self.bad_keys(form, id, arity))
    }

    #[cold]
    fn bad_keys(&self, form: Form<'a>, id: FunctionId, arity: usize) -> Error {
        let (Function { name, inputs, .. }, stack) = (self.scope.function(id), &self.terms.stack);
        let keys = stack[stack.len() - arity..].iter().map(|&key| self.terms.list[key].sort);
        let misfit =
            keys.zip(&**inputs).enumerate().find(|(_, (found, wanted))| *found != Some(**wanted));
        if let (Some((place, (Some(found), &wanted))), Ok(items)) = (misfit, form.list("a call"))
            && arity == inputs.len()
        {
            let role = format!("argument {} of `{name}`", place + 1);
            return self.mismatch(items[place + 1], &role, wanted, found);
        }
        let (wanted, sorts) =
            (counted(inputs.len(), "argument"), self.list_sorts(inputs.iter().copied().map(Some)));
        form.error(format!("`{name}` takes {wanted} {sorts}, but has {arity}"))
    }

    fn call_primitive(&mut self, form: Form<'a>, head: Name<'a>, arity: usize) -> Result<TermId> {
        if head.text == "unstable-fn" {
            return self.closure(form, arity);
        }
        let scope = &mut *self.scope;
        let overloads = scope.primitives.overloads(&scope.sorts, head.text, arity);
        if overloads.is_empty() {
            let (text, arities) = (head.text, scope.primitives.arities(head.text));
            return Err(form.error(if arities.is_empty() {
                format!("`{text}` is a global, which takes no arguments")
            } else {
                let arguments = counted(arity, "argument");
                format!(
                    "no `{text}` takes {arguments} of the sorts declared so far; it takes {arities}"
                )
            }));
        }
        let term = self.terms.push(Op::Primitive(overloads, 0), None, arity, form.node);
        let is_decided = self.decide_now_or_later(term)?;
        let is_pure = self.terms.list[term].overload().is_some_and(|o| o.needs == Context::PURE);
        Ok(if is_decided && is_pure { self.terms.share_last() } else { term })
    }

    /// `(unstable-fn "name" captured...)`. The name picks the overloads, and is no argument.
    fn closure(&mut self, form: Form<'a>, arity: usize) -> Result<TermId> {
        let Some(&target) = form.list("a call")?.get(1) else {
            return Err(form.error("this is written `(unstable-fn \"NAME\" EXPR...)`"));
        };
        let name = target.string("a function's name")?;
        let Scope { functions, primitives, sorts, .. } = &mut *self.scope;
        let function = functions.iter().find(|function| function.name == *name);
        if function.is_none() && !primitives.contains(name) {
            let known = self.scope.function_names().chain(self.scope.primitives.names());
            return Err(target.error(crate::advice::unknown("function", name, known)));
        }
        let table = function.map(|f| (&*f.inputs, f.output, f.callee()));
        let overloads = primitives.closures(sorts, name, table, arity - 1);
        if overloads.is_empty() {
            let captured = counted(arity - 1, "argument");
            let message =
                format!("no declared UnstableFn sort fits `{name}` less its first {captured}");
            return Err(form.error(message));
        }
        let term = self.terms.push(Op::Primitive(overloads.into(), 0), None, arity - 1, form.node);
        self.terms.stack.pop();
        self.decide_now_or_later(term)?;
        Ok(term)
    }
}
