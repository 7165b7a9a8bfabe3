//! Checks facts and actions.

use super::{Checker, Op, TermId};
use crate::error::Result;
use crate::scope::{FunctionId, Storage};
use crate::sorts::SortId;
use crate::syntax::Form;

/// The heads of facts and actions, which no expression has.
pub(super) const KEYWORDS: &[&str] = &["=", "let", "set", "union", "delete", "subsume", "panic"];

impl<'a> Checker<'_, 'a> {
    pub fn fact(&mut self, form: Form<'a>) -> Result<()> {
        if form.head("a fact")?.text != "=" {
            return self.expression(form).map(drop);
        }
        let [_, left, right] = form.list("a fact")?[..] else {
            return Err(form.error("this is written `(= EXPR EXPR)`"));
        };
        let sides = [self.expression(left)?, self.expression(right)?];
        self.pair(Op::Equal, form, sides)
    }

    pub fn action(&mut self, form: Form<'a>) -> Result<()> {
        let head = form.head("an action")?;
        if !KEYWORDS.contains(&head.text) {
            return self.expression(form).map(drop);
        }
        let usage = match (head.text, &form.list("an action")?[1..]) {
            ("let", &[name, value]) => {
                let name = name.name("a variable's name")?;
                self.require_new_local(name)?;
                let term = self.expression(value)?;
                self.bind(name.symbol, term);
                return Ok(());
            }
            ("set", &[row, value]) => return self.set(form, row, value),
            ("union", &[left, right]) => {
                let sides = [self.expression(left)?, self.expression(right)?];
                return self.union(form, sides);
            }
            ("delete", &[row]) => {
                let id = self.keys(row)?;
                self.statement(Op::Delete(id), self.scope.function(id).inputs.len(), form);
                return Ok(());
            }
            ("subsume", &[row]) => {
                let id = self.keys(row)?;
                return self.subsume_keys(row, id);
            }
            ("panic", &[message]) => {
                self.statement(Op::Panic(message.string("a message")?.clone()), 0, form);
                return Ok(());
            }
            ("let", _) => "(let NAME EXPR)",
            ("set", _) => "(set (FUNCTION EXPR...) EXPR)",
            ("union", _) => "(union EXPR EXPR)",
            ("delete", _) => "(delete (TABLE EXPR...))",
            ("subsume", _) => "(subsume (CONSTRUCTOR EXPR...))",
            ("panic", _) => "(panic \"MESSAGE\")",
            _ => {
                return Err(
                    form.error("`=` is a fact, not an action: use `union`, `set` or `check`")
                );
            }
        };
        Err(form.error(format!("this is written `{usage}`")))
    }

    pub fn union(&mut self, form: Form<'a>, sides: [TermId; 2]) -> Result<()> {
        self.pair(Op::Union, form, sides)
    }

    /// Subsumes the row that a rewrite's left side matched.
    pub fn subsume_matched(&mut self, form: Form<'a>, term: TermId) -> Result<()> {
        let Op::Call(id) = self.terms.list[term].op else {
            return Err(form.error("`:subsume` needs a left side that calls a constructor"));
        };
        let keys = self.terms.arguments(term).to_vec();
        self.terms.stack.extend(keys);
        self.subsume_keys(form, id)
    }

    fn statement(&mut self, op: Op, arity: usize, form: Form<'a>) -> TermId {
        self.terms.push(op, Some(SortId::UNIT), arity, form.node)
    }

    /// A fact or an action between two terms of one sort.
    fn pair(&mut self, op: Op, form: Form<'a>, sides: [TermId; 2]) -> Result<()> {
        self.terms.stack.extend(sides);
        let term = self.statement(op, 2, form);
        self.decide_now_or_later(term).map(drop)
    }

    /// Checks `(TABLE EXPR...)` without calling it, and leaves its keys on the stack.
    fn keys(&mut self, row: Form<'a>) -> Result<FunctionId> {
        let (head, keys) = row.call("a table's row")?;
        let id = self.scope.find_function(head)?;
        keys.iter().try_for_each(|&key| self.operand(key))?;
        self.check_keys(row, id, keys.len())?;
        Ok(id)
    }

    fn set(&mut self, form: Form<'a>, row: Form<'a>, value: Form<'a>) -> Result<()> {
        let id = self.keys(row)?;
        let function = self.scope.function(id);
        let (output, arity) = (function.output, function.inputs.len() + 1);
        let refusal = match function.storage {
            Storage::Constructor(_) => "is a constructor, which can't be `set`: use `union`",
            Storage::Relation(..) => "is a relation, which can't be `set`: just write its row",
            Storage::Function(_) => {
                let term = self.expression_of(value, output, "this function's value")?;
                self.terms.stack.push(term);
                self.statement(Op::Set(id), arity, form);
                return Ok(());
            }
        };
        Err(row.error(format!("`{}` {refusal}", function.name)))
    }

    fn subsume_keys(&mut self, row: Form<'a>, id: FunctionId) -> Result<()> {
        let function = self.scope.function(id);
        if let Storage::Function(_) = function.storage {
            let message =
                format!("`{}` is a function, whose rows can't be subsumed", function.name);
            return Err(row.error(message).catchable());
        }
        self.statement(Op::Subsume(id), function.inputs.len(), row);
        Ok(())
    }
}
