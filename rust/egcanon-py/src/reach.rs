//! The part of an image that some roots can reach, at a cost that follows that part.

use egcanon::{Columns, Error, Workers, memory};
use hashbrown::{HashMap, HashSet};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::columns;
use crate::image::Image;
use crate::signals::interruptible_if_large;

/// An image's rows by class.
#[pyclass(frozen, module = "egcanon._native")]
pub struct Reach {
    image: egcanon::Image,
    last_rows: HashMap<u32, u32>,
    /// For each row, the one before it in its class, or else itself.
    earlier_rows: Vec<u32>,
}

#[pymethods]
impl Reach {
    #[new]
    fn new(py: Python<'_>, image: &Image) -> PyResult<Self> {
        let image = image.0.clone();
        interruptible_if_large(py, image.num_rows(), |_| {
            let mut last_rows = HashMap::new();
            last_rows.try_reserve(image.num_classes()).map_err(|_| Error::OutOfMemory)?;
            let rows = image.eclasses().iter().enumerate().map(|(row, &class)| (row as u32, class));
            let earlier = rows.map(|(row, class)| last_rows.insert(class, row).unwrap_or(row));
            let earlier_rows = memory::collected(earlier)?;
            Ok(Self { image, last_rows, earlier_rows })
        })
    }

    /// The rows that `roots` reach, ascending, and an image of them alone.
    fn part<'py>(&self, roots: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyArray1<u32>>, Image)> {
        let (py, roots) = (roots.py(), columns::ids("roots", roots)?);
        let (rows, part) = interruptible_if_large(py, self.image.num_rows(), |_| {
            let rows = self.rows(&roots)?;
            let part = egcanon::Image::new(self.columns(&rows, roots)?, &Workers::default())?;
            Ok((rows, part))
        })?;
        Ok((PyArray1::from_vec(py, rows), Image(part)))
    }
}

impl Reach {
    fn rows(&self, roots: &[u32]) -> egcanon::Result<Vec<u32>> {
        let (mut pending, mut seen, mut rows) =
            (memory::copied(roots)?, HashSet::new(), Vec::new());
        while let Some(class) = pending.pop() {
            seen.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            let last = seen.insert(class).then(|| self.last_rows.get(&class).copied()).flatten();
            let earlier = |&row: &u32| Some(self.earlier_rows[row as usize]).filter(|&r| r != row);
            for row in std::iter::successors(last, earlier) {
                let children = self.image.children_of(row as usize);
                memory::push(&mut rows, row)?;
                memory::reserve(&mut pending, children.len())?;
                pending.extend_from_slice(children);
            }
        }
        rows.sort_unstable();
        Ok(rows)
    }

    fn columns(&self, rows: &[u32], roots: Vec<u32>) -> egcanon::Result<Columns> {
        fn taken<T: Copy>(column: &[T], rows: &[u32]) -> egcanon::Result<Vec<T>> {
            memory::collected(rows.iter().map(|&row| column[row as usize]))
        }
        let (mut child_offsets, mut children) =
            (memory::with_capacity(rows.len() + 1)?, Vec::new());
        child_offsets.push(0);
        for slots in rows.iter().map(|&row| self.image.children_of(row as usize)) {
            memory::reserve(&mut children, slots.len())?;
            children.extend_from_slice(slots);
            child_offsets.push(children.len() as u32);
        }
        Ok(Columns {
            ops: taken(self.image.ops(), rows)?,
            child_offsets,
            children,
            eclasses: Some(taken(self.image.eclasses(), rows)?),
            costs: self.image.costs().map(|costs| taken(costs, rows)).transpose()?,
            roots,
            ..Columns::default()
        })
    }
}
