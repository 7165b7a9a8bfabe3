//! The host's side of copies to and from a device.

use std::mem::MaybeUninit;
use std::num::NonZero;

use bytemuck::Pod;
use egcanon::{Columns, Workers, memory};
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::image::Image;
use crate::large_copy;

/// The cores that this thread may use now, by its affinity and its cgroup's quota.
#[pyfunction]
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Copies between arrays of one length, on several threads.
#[pyfunction]
pub fn copy_bytes(
    mut target: PyReadwriteArray1<'_, u8>,
    source: PyReadonlyArray1<'_, u8>,
) -> PyResult<()> {
    let py = source.py();
    let (target, source) = (target.as_slice_mut()?, source.as_slice()?);
    if target.len() != source.len() {
        return Err(PyValueError::new_err("the two arrays differ in length"));
    }
    // SAFETY: the copy writes only initialized bytes.
    let target = unsafe { &mut *(target as *mut [u8] as *mut [MaybeUninit<u8>]) };
    py.detach(|| large_copy::copy(target, source));
    Ok(())
}

/// Appends the values in `bytes` within the capacity of `column`.
fn append<T: Pod>(column: &mut Vec<T>, bytes: &[u8]) -> PyResult<()> {
    let refuse = || PyValueError::new_err("the piece doesn't fit the column");
    let count = bytemuck::try_cast_slice::<u8, T>(bytes).map_err(|_| refuse())?.len();
    let spare = column.spare_capacity_mut().get_mut(..count).ok_or_else(refuse)?;
    // SAFETY: `spare` is that many bytes, the copy writes them all, and any are a valid `T`.
    unsafe {
        let target = std::slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), bytes.len());
        large_copy::copy(target, bytes);
        column.set_len(column.len() + count);
    }
    Ok(())
}

/// A column that arrives in pieces, and then moves into an array or an image without a copy.
#[pyclass(module = "egcanon._native")]
pub struct Download {
    is_costs: bool,
    ids: Vec<u32>,
    costs: Vec<f64>,
}

#[pymethods]
impl Download {
    #[new]
    fn new(len: usize, is_costs: bool) -> PyResult<Self> {
        let ids = memory::with_capacity(if is_costs { 0 } else { len }).or_raise()?;
        let costs = memory::with_capacity(if is_costs { len } else { 0 }).or_raise()?;
        Ok(Self { is_costs, ids, costs })
    }

    fn append(&mut self, piece: PyReadonlyArray1<'_, u8>) -> PyResult<()> {
        let bytes = piece.as_slice()?;
        piece.py().detach(|| match self.is_costs {
            true => append(&mut self.costs, bytes),
            false => append(&mut self.ids, bytes),
        })
    }

    /// Moves the ids into an array.
    fn take<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyArray1<u32>> {
        PyArray1::from_vec(py, std::mem::take(&mut self.ids))
    }
}

/// Moves a device's canonical columns into an image: `ids` is ops, child offsets, children,
/// eclasses and roots. Unless `validate` is set, only what reading a row needs is checked now.
#[pyfunction]
pub fn downloaded_image(
    ids: [Bound<'_, Download>; 5],
    costs: Option<PyRefMut<'_, Download>>,
    commutative: PyReadonlyArray1<'_, u32>,
    num_classes: usize,
    validate: bool,
) -> PyResult<Image> {
    let take = |index: usize| -> PyResult<Vec<u32>> {
        Ok(std::mem::take(&mut ids[index].try_borrow_mut()?.ids))
    };
    let columns = Columns {
        ops: take(0)?,
        child_offsets: take(1)?,
        children: take(2)?,
        eclasses: Some(take(3)?),
        roots: take(4)?,
        costs: costs.map(|mut column| std::mem::take(&mut column.costs)),
        commutative: memory::copied(commutative.as_slice()?).or_raise()?,
    };
    let wrap = || match validate {
        true => egcanon::Image::new(columns, &Workers::default()),
        false => egcanon::Image::with_deferred_checks(columns, num_classes, &Workers::default()),
    };
    commutative.py().detach(wrap).map(Image).or_raise()
}
