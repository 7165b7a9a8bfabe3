//! The `egcanon._native` extension module: thin bindings under the Python package.

mod class_ids;
mod columns;
mod egglog;
mod egraph;
mod errors;
mod explain;
mod extract;
mod functions;
mod handoff;
mod image;
mod json;
mod kernels;
mod large_copy;
mod outcome;
mod rules_file;
mod session;
mod signals;
mod strings;
mod transfer;
mod values;
mod views;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: egcanon::HugePages = egcanon::HugePages;

// Untested without the GIL, so a free-threaded Python turns it back on at the import.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("ClassId", class_ids::class_id_type(module.py())?)?;
    extract::add_to(module)?;
    module.add_class::<egglog::EgglogProgram>()?;
    egraph::add_to(module)?;
    module.add_class::<image::Image>()?;
    module.add_class::<json::JsonFile>()?;
    module.add_class::<strings::Strings>()?;
    module.add_class::<outcome::Outcome>()?;
    module.add_class::<rules_file::RulesItems>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<transfer::Download>()?;
    module.add_function(wrap_pyfunction!(columns::id_column, module)?)?;
    module.add_function(wrap_pyfunction!(explain::explain_classes, module)?)?;
    module.add_function(wrap_pyfunction!(image::first_type_mismatch, module)?)?;
    module.add_function(wrap_pyfunction!(image::union_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(handoff::compose_rewrites, module)?)?;
    module.add_function(wrap_pyfunction!(handoff::gather, module)?)?;
    module.add_function(wrap_pyfunction!(handoff::wide_rows, module)?)?;
    module.add_function(wrap_pyfunction!(json::colliding_rows, module)?)?;
    module.add_function(wrap_pyfunction!(json::read_json, module)?)?;
    module.add_function(wrap_pyfunction!(json::write_json, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::kernel_source, module)?)?;
    module.add_function(wrap_pyfunction!(session::canonicalize, module)?)?;
    module.add_function(wrap_pyfunction!(transfer::copy_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(transfer::downloaded_image, module)?)?;
    module.add_function(wrap_pyfunction!(transfer::usable_cores, module)?)?;
    module.add_function(wrap_pyfunction!(values::atom, module)?)?;
    module.add_function(wrap_pyfunction!(values::spelled_value, module)?)?;
    Ok(())
}
