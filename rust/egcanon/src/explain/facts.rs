//! The equations given so far, and what follows from them.

use super::closure::{Closure, Node};
use super::explanation::Reason;
use crate::error::poll;
use crate::support::hash::Hasher;
use crate::support::rows::{Rows, next_index};
use crate::tuning::PROOF_POLL_INTERVAL;
use crate::{Image, Result, Stop, memory};

const NO_NODE: Node = Node(u32::MAX);
const NOT_BUILT: u32 = u32::MAX;

/// An equation that joined two classes. The proof forest has its two ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Equation {
    pub left: Node,
    pub reason: Reason,
    /// For a rule, its place in `Facts::applications`.
    application: u32,
}

pub(super) struct Facts {
    pub closure: Closure,
    pub equations: Vec<Equation>,
    /// Each rule application's witnesses, under the index of a right side that a callback built.
    applications: Rows<Node>,
    /// For the first nodes, which come from the image: the class, and the row if there is one.
    pub origins: Vec<(u32, Option<u32>)>,
    /// The node that each of the image's classes stands for, by dense id.
    class_nodes: Vec<Node>,
}

impl Facts {
    /// The closure of an image. Each class stands for its shallowest term, and each of its other
    /// rows gives an equation.
    pub fn of_image(image: &Image, hasher: Hasher, stop: Stop) -> Result<Self> {
        let dense = image.dense()?;
        let mut facts = Self {
            closure: Closure::new(hasher),
            equations: Vec::new(),
            applications: Rows::default(),
            origins: memory::with_capacity(image.num_rows())?,
            class_nodes: memory::filled(dense.bound, NO_NODE)?,
        };
        let (order, finite) = children_first(image)?;
        let (mut children, mut others) = (Vec::new(), Vec::new());
        for (done, &row) in order.iter().enumerate() {
            if done == finite {
                facts.add_opaque_classes(image)?;
            }
            if (done as u32).is_multiple_of(PROOF_POLL_INTERVAL) {
                poll(stop)?;
            }
            let (op, class) = (image.ops()[row as usize], image.eclasses()[row as usize]);
            let classes = &dense.children[image.slots_of(row as usize)];
            children.clear();
            memory::reserve(&mut children, classes.len())?;
            children.extend(classes.iter().map(|&child| facts.class_nodes[child as usize]));
            let node = facts.closure.new_node(op, image.is_commutative(op), &children)?;
            memory::push(&mut facts.origins, (class, Some(row)))?;
            match &mut facts.class_nodes[dense.eclasses[row as usize] as usize] {
                unset @ &mut NO_NODE => *unset = node,
                &mut first => memory::push(&mut others, (node, first, class))?,
            }
        }
        for (node, first, class) in others {
            facts.equate(node, first, Reason::Image(class))?;
        }
        facts.closure.propagate(stop)?;
        Ok(facts)
    }

    fn add_opaque_classes(&mut self, image: &Image) -> Result<()> {
        for (&dense, &class) in image.dense()?.eclasses.iter().zip(image.eclasses()) {
            if self.class_nodes[dense as usize] == NO_NODE {
                self.class_nodes[dense as usize] = self.closure.opaque_node()?;
                memory::push(&mut self.origins, (class, None))?;
            }
        }
        Ok(())
    }

    pub fn class_node(&self, dense: u32) -> Node {
        self.class_nodes[dense as usize]
    }

    /// Records an equation unless it is known, and says which. Congruence is left to the caller.
    pub fn equate(&mut self, left: Node, right: Node, reason: Reason) -> Result<bool> {
        let is_new = self.closure.merge(left, right, next_index(self.equations.len())?)?;
        if is_new {
            let application = self.applications.len() as u32;
            memory::push(&mut self.equations, Equation { left, reason, application })?;
        }
        Ok(is_new)
    }

    /// As `equate`, for the nodes that are congruent to a rule's two sides.
    pub fn apply_rule(
        &mut self,
        [left, right]: [Node; 2],
        rule: u32,
        built: Option<u32>,
        witnesses: &[Node],
    ) -> Result<()> {
        if self.equate(left, right, Reason::Rule(rule))? {
            self.applications.push(built.unwrap_or(NOT_BUILT), witnesses)?;
        }
        Ok(())
    }

    /// What `apply_rule` was given as `built` and `witnesses`.
    pub fn application(&self, equation: Equation) -> (Option<u32>, &[Node]) {
        let built = Some(self.applications.op(equation.application)).filter(|&at| at != NOT_BUILT);
        (built, self.applications.children(equation.application))
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            closure: self.closure.try_clone()?,
            equations: memory::copied(&self.equations)?,
            applications: self.applications.try_clone()?,
            origins: memory::copied(&self.origins)?,
            class_nodes: memory::copied(&self.class_nodes)?,
        })
    }
}

/// The rows by the height of their shallowest term, and how many have one. The rest come last.
fn children_first(image: &Image) -> Result<(Vec<u32>, usize)> {
    const END: u32 = u32::MAX;
    let dense = image.dense()?;
    let rows = 0..image.num_rows() as u32;
    let mut first_use = memory::filled(dense.bound, END)?;
    let mut uses = memory::filled(dense.children.len(), (END, END))?;
    for row in rows.clone().rev() {
        for slot in image.slots_of(row as usize) {
            let first = &mut first_use[dense.children[slot] as usize];
            uses[slot] = (row, std::mem::replace(first, slot as u32));
        }
    }
    let arities = rows.clone().map(|row| image.slots_of(row as usize).len() as u32);
    let mut missing = memory::collected(arities)?;
    let mut order = memory::with_capacity(image.num_rows())?;
    order.extend(rows.clone().filter(|&row| missing[row as usize] == 0));
    let mut finite = 0;
    while let Some(&row) = order.get(finite) {
        finite += 1;
        let class = dense.eclasses[row as usize] as usize;
        let mut slot = std::mem::replace(&mut first_use[class], END);
        while let Some(&(parent, next)) = uses.get(slot as usize) {
            missing[parent as usize] -= 1;
            if missing[parent as usize] == 0 {
                order.push(parent);
            }
            slot = next;
        }
    }
    order.extend(rows.filter(|&row| missing[row as usize] > 0));
    Ok((order, finite))
}
