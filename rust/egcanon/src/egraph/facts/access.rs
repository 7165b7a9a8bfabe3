//! Sets a graph's folder and analysis, and reads their results.

use std::any::Any;

use hashbrown::HashMap;

use crate::egraph::analysis::Values;
use crate::ids::{ClassId, Id, Row};
use crate::{Analysis, EGraph, Folder, Result, memory};

impl EGraph {
    /// Folds constants from now on. The rows that are there are folded by the next rebuild.
    pub fn set_folder(&mut self, folder: impl Folder) -> Result<()> {
        self.queue_every_row()?;
        self.facts().constants.clear();
        self.facts().folder = Some(Box::new(folder));
        Ok(())
    }

    /// Keeps a value for each class from now on. The classes that are there get theirs from the
    /// next rebuild.
    pub fn set_analysis<A: Analysis>(&mut self, analysis: A) -> Result<()> {
        self.close(&mut || false)?;
        self.name_classes()?;
        self.queue_every_row()?;
        let values = Values { analysis, by_class: HashMap::new(), made: Vec::new() };
        self.facts().values = Some(Box::new(values));
        Ok(())
    }

    fn queue_every_row(&mut self) -> Result<()> {
        let rows = memory::collected((0..self.closure.num_rows()).map(Row::from_index))?;
        self.facts().queued = rows;
        Ok(())
    }

    /// The operator of a class's constant leaf, as of the last rebuild or later.
    pub fn constant(&self, class: u32) -> Option<u32> {
        self.classes.facts.as_ref()?.constants.get(&ClassId(self.find(class)?)).copied()
    }

    /// A class's value as of the last rebuild. A class with no finite term has none.
    pub fn value<A: Analysis>(&self, class: u32) -> Option<&A::Value> {
        self.typed_values::<A>()?.by_class.get(&ClassId(self.find(class)?))
    }

    /// Every value that the graph holds, each once.
    pub fn values<A: Analysis>(&self) -> impl Iterator<Item = &A::Value> {
        let values = self.typed_values::<A>().into_iter();
        values.flat_map(|values| values.by_class.values().chain(values.made.iter().flatten()))
    }

    fn typed_values<A: Analysis>(&self) -> Option<&Values<A>> {
        (self.classes.facts.as_ref()?.values.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The folder, if it is of this type.
    pub fn folder_mut<F: Folder>(&mut self) -> Option<&mut F> {
        (self.classes.facts.as_mut()?.folder.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// The analysis, if it is of this type.
    pub fn analysis_mut<A: Analysis>(&mut self) -> Option<&mut A> {
        let values = self.classes.facts.as_mut()?.values.as_deref_mut()? as &mut dyn Any;
        Some(&mut values.downcast_mut::<Values<A>>()?.analysis)
    }

    /// Sets the rows at which a rebuild stops folding, and returns the limit that there was.
    pub(crate) fn limit_folds(&mut self, rows: Option<usize>) -> Option<usize> {
        std::mem::replace(&mut self.classes.facts.as_mut()?.row_limit, rows)
    }

    /// Starts or stops noting the classes whose facts change, and returns those noted so far.
    pub(crate) fn watch_facts(&mut self, watches: bool) -> Vec<u32> {
        let touched = self.classes.facts.as_mut().map(|facts| &mut facts.touched);
        touched.and_then(|t| std::mem::replace(t, watches.then(Vec::new))).unwrap_or_default()
    }
}
