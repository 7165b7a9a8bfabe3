//! Extraction from a copy of all that the roots reach, by any method.

use std::time::Instant;

use super::choice::Choice;
use super::sum::Sum;
use super::tree::Forest;
use super::{Extracted, Graph, Method, Node, Part, Request};
use super::{alternatives, greedy, measure, prune, search};
use crate::error::refuse;
use crate::ids::{Id, Row};
use crate::{Error, Image, Result, Stop, memory};

/// An acyclic term for each root, with one row for each class.
#[derive(Clone, Debug, PartialEq)]
pub struct Extraction {
    /// The chosen row of every class that the roots need, children before parents.
    pub rows: Vec<u32>,
    /// The cost with every use of a row counted, summed over the distinct roots.
    pub tree_cost: f64,
    /// The cost with every row counted once.
    pub dag_cost: f64,
}

/// The rows that some roots can reach, with the cheapest tree of every class among them.
///
/// ```
/// use egcanon::extract::{Extractor, Request};
/// use egcanon::{Columns, Image, Workers};
///
/// // Class 0 holds x, at cost 3. Class 1 holds x + x, at cost 1, and y, at cost 5.
/// let columns = Columns {
///     ops: vec![0, 1, 2],
///     child_offsets: vec![0, 0, 2, 2],
///     children: vec![0, 0],
///     eclasses: Some(vec![0, 1, 1]),
///     costs: Some(vec![3.0, 1.0, 5.0]),
///     ..Columns::default()
/// };
/// let image = Image::new(columns, &Workers::default())?;
/// let extractor = Extractor::new(&image, &Request { roots: &[1], ..Request::default() })?;
/// assert_eq!(extractor.tree()?.rows, [2]);
/// assert_eq!(extractor.greedy(None, &mut || false)?.rows, [0, 1]);
/// # Ok::<(), egcanon::Error>(())
/// ```
pub struct Extractor {
    part: Part,
    forest: Forest<Sum>,
}

/// Checks the costs and finds the cheapest trees.
impl TryFrom<Part> for Extractor {
    type Error = Error;

    fn try_from(part: Part) -> Result<Self> {
        let part = part.checked()?;
        Ok(Self { forest: Forest::cheapest(&part.graph)?, part })
    }
}

impl Extractor {
    /// Checks the request and finds the cheapest trees.
    pub fn new(image: &Image, request: &Request) -> Result<Self> {
        request.part(image)?.try_into()
    }

    /// The rows that it chooses from.
    pub fn part(&self) -> &Part {
        &self.part
    }

    /// The first root that has no finite term. If there is one, every extraction fails.
    pub fn root_without_term(&self) -> Option<u32> {
        self.forest
            .root_without_term(&self.part.graph)
            .map(|root| self.part.labels.ids[root.index()].0)
    }

    /// A cheap term for each root. The result is the same every time, unless `deadline` cuts a
    /// search short.
    pub fn extract(
        &self,
        method: Method,
        deadline: Option<Instant>,
        stop: Stop,
    ) -> Result<Extracted> {
        self.part.extracted(&self.choose(method, deadline, stop)?)
    }

    /// For each root, the tree that is least by `measure`, which must not fall as a child's value
    /// rises. It is an error if a cycle keeps lowering it.
    pub fn measure<V: Ord + Clone>(
        &self,
        measure: impl FnMut(Node<V>) -> Result<V>,
        stop: Stop,
    ) -> Result<Extracted> {
        self.check_roots()?;
        self.part.extracted(&measure::least(&self.part, measure, stop)?)
    }

    /// Up to `count` terms of the one root, cheapest tree first, as the roots of the result.
    /// They are distinct if no two rows are equal, as in a rebuilt graph.
    pub fn alternatives(&self, count: usize, stop: Stop) -> Result<Extracted> {
        let &[root] = self.part.graph.root_classes() else {
            refuse!("alternatives are of one root")
        };
        self.check_roots()?;
        self.part.extracted(&alternatives::cheapest(&self.part, &self.forest, root, count, stop)?)
    }

    /// The rows that [`Method::Tree`] chooses.
    pub fn tree(&self) -> Result<Extraction> {
        self.extraction(&self.trees()?)
    }

    /// Whether [`tree`](Self::tree) is proved least. It is unless sums of costs overflow, or span
    /// so many magnitudes that about 106 bits can't tell two of a class's terms apart.
    pub fn is_tree_optimal(&self) -> Result<bool> {
        Ok(self.trees()?.is_optimal)
    }

    /// The rows that [`Method::Greedy`] chooses.
    pub fn greedy(&self, deadline: Option<Instant>, stop: Stop) -> Result<Extraction> {
        self.extraction(&self.choose(Method::Greedy, deadline, stop)?)
    }

    /// Drops rows that the cheapest DAG can do without. No pass starts after `deadline`.
    pub fn reduce(&self, deadline: Option<Instant>, stop: Stop) -> Result<Reduced> {
        self.check_roots()?;
        Ok(Reduced { graph: prune::prune(&self.part.graph, &self.forest, deadline, stop)? })
    }

    /// The extraction that `rows` of `reduced` stand for, or the tree extraction if its DAG cost is
    /// no higher. It is an error if they form a cycle or leave out a class that the roots need.
    pub fn expand(&self, reduced: &Reduced, rows: &[u32]) -> Result<Extraction> {
        self.extraction(&self.trees()?.or_cheaper(self.expanded(reduced, rows)?))
    }

    /// As [`expand`](Self::expand), but as terms, and no costlier than [`Method::Greedy`]'s.
    pub fn expand_terms(&self, reduced: &Reduced, rows: &[u32], stop: Stop) -> Result<Extracted> {
        let greedy = self.choose(Method::Greedy, None, stop)?;
        self.part.extracted(&greedy.or_cheaper(self.expanded(reduced, rows)?))
    }

    fn trees(&self) -> Result<Choice> {
        self.choose(Method::Tree, None, &mut || false)
    }

    fn choose(&self, method: Method, deadline: Option<Instant>, stop: Stop) -> Result<Choice> {
        self.check_roots()?;
        let quick =
            greedy::from_forest(&self.part.graph, &self.forest, true, method, deadline, stop)?;
        if method != Method::Search || quick.is_optimal {
            return Ok(quick);
        }
        let reduced = self.reduce(deadline, stop)?;
        Ok(quick.or_cheaper(self.expanded(&reduced, &reduced.search(deadline, stop)?)?))
    }

    fn expanded(&self, reduced: &Reduced, rows: &[u32]) -> Result<Choice> {
        let graph = &self.part.graph;
        let is_known = |row: Row| {
            row.index() < reduced.graph.num_rows()
                && reduced.graph.origin(row).index() < graph.num_rows()
        };
        if let Some(row) = rows.iter().find(|&&row| !is_known(Row(row))) {
            refuse!("{row} is no row of the reduced problem");
        }
        let origins = rows.iter().map(|&row| reduced.graph.origin(Row(row)));
        let choice = Choice::of(graph, &graph.needed_rows(origins)?)?;
        let is_finite = choice.dag_cost.nearest().is_finite();
        Ok(choice.proved(is_finite && reduced.is_solved()))
    }

    fn check_roots(&self) -> Result<()> {
        match self.root_without_term() {
            Some(root) => refuse!(
                "root {root} has no finite term: each way to build it meets a cycle, an infinite \
                 cost or a subsumed row"
            ),
            None => Ok(()),
        }
    }

    fn extraction(&self, choice: &Choice) -> Result<Extraction> {
        let rows = choice.origins.iter().map(|origin| self.part.labels.rows[origin.index()]);
        let (tree_cost, dag_cost) = (choice.tree_cost()?, choice.dag_cost.nearest());
        Ok(Extraction { rows: memory::collected(rows)?, tree_cost, dag_cost })
    }
}

/// A smaller problem with the same least DAG cost. No row of it names a child twice.
pub struct Reduced {
    graph: Graph,
}

impl Reduced {
    /// The rows that are left.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether each class has just one row left, which proves those rows optimal.
    pub fn is_solved(&self) -> bool {
        self.graph.is_choiceless()
    }

    /// Whether `rows` hold a term for every root, with no cycle.
    pub fn is_term(&self, rows: &[u32]) -> Result<bool> {
        if !rows.iter().all(|row| row.index() < self.graph.num_rows()) {
            return Ok(false);
        }
        match self.graph.needed_rows(rows.iter().copied().map(Row)) {
            Err(Error::Input(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// The rows of a term of low DAG cost, children before parents.
    pub fn search(&self, deadline: Option<Instant>, stop: Stop) -> Result<Vec<u32>> {
        let choice = search::search(&self.graph, deadline, stop)?;
        self.graph.needed_rows(choice.into_iter()).map(bytemuck::cast_vec)
    }
}
