//! The CUDA sources, built into the module so that every kind of install has them.

use pyo3::prelude::*;

/// Joins files of `kernels/`. The `#line` makes compilers and debuggers name the right one.
macro_rules! join {
    ($($file:literal),+ $(,)?) => {
        concat!($("#line 1 \"", $file, "\"\n", include_str!(concat!("../../../kernels/", $file))),+)
    };
}

/// Every kernel, as one source. Later files use the helpers of earlier ones.
#[pyfunction]
pub fn kernel_source() -> &'static str {
    join!(
        "common.cu",
        "signature_buckets.cu",
        "union_compaction.cu",
        "canonical_rewrites.cu",
        "round_control.cu",
        "final_compaction.cu",
        "input_checks.cu",
    )
}
