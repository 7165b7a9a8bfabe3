//! Runs the benchmark's workloads through egg, set up to be as fast as we can make it.
//!
//! `benches/field.py` is the only caller. Files hold columns as `columns.rs` describes, and each
//! timed run prints one line of seconds. Reading, writing and freeing the e-graph are not timed.

mod close;
mod columns;
mod folding;
mod language;
mod nodes;
mod record;
mod replay;
mod saturate;

use std::error::Error;

// egg allocates for every class, and is much faster on mimalloc than on glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: egg-peer close|replay IN OUT RUNS | record OUT NODES \
                     | saturate|explain IN RUNS | simplify IN ROWS RUNS";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["close", input, output, runs] => {
            let classes = close::measure(columns::read(input)?, runs.parse()?);
            columns::write(output, &[classes])?
        }
        ["replay", input, output, runs] => {
            let classes = replay::measure(columns::read(input)?, runs.parse()?);
            columns::write(output, &[classes])?
        }
        ["record", output, nodes] => columns::write(output, &record::saturate(nodes.parse()?))?,
        [mode @ ("saturate" | "explain"), input, runs] => {
            saturate::measure(&std::fs::read_to_string(input)?, mode == "explain", runs.parse()?)?
        }
        ["simplify", input, rows, runs] => {
            saturate::simplify_each(&std::fs::read_to_string(input)?, rows.parse()?, runs.parse()?)?
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}
