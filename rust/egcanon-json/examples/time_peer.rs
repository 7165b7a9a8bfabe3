//! Times the egraph-serialize crate on one file, for `benches/read_json.py`.
//!
//! `time_peer file PATH` uses the crate's own `from_json_file`. `time_peer slice PATH` reads the
//! whole file first and calls `serde_json::from_str`, which is the fastest way to use the crate.

use std::error::Error;
use std::time::Instant;

use egraph_serialize::EGraph;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [route, path] = &arguments[..] else { return Err("usage: file|slice PATH".into()) };
    let start = Instant::now();
    let egraph = match route.as_str() {
        "file" => EGraph::from_json_file(path)?,
        _ => serde_json::from_str(&std::fs::read_to_string(path)?)?,
    };
    let seconds = start.elapsed().as_secs_f64();
    let slots: usize = egraph.nodes.values().map(|node| node.children.len()).sum();
    println!("{seconds} {} {slots}", egraph.nodes.len());
    std::mem::forget(egraph); // Freeing millions of strings takes seconds.
    Ok(())
}
