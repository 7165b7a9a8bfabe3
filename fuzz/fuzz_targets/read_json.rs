//! Any bytes either get an error that names a place, or read, and then survive being written.

#![no_main]

use egcanon::{Error, Options, Workers, canonicalize};
use egcanon_json::{Collisions, Document, read, write};
use egraph_serialize::EGraph;

fn parse(json: &[u8], collisions: Collisions) -> Result<Document, Error> {
    read(&mut json.chunks(1 << 20), collisions, &Workers::new(1), &mut || false)
}

/// Where the chunks end must make no difference.
fn check_chunking(json: &[u8], whole: &Result<Document, Error>) {
    let mut chunks = json.chunks(1 + json.len() % 23);
    let chunked = read(&mut chunks, Collisions::Report, &Workers::new(1), &mut || false);
    match (&chunked, whole) {
        (Ok(chunked), Ok(whole)) => assert_eq!(format!("{chunked:?}"), format!("{whole:?}")),
        (Err(chunked), Err(whole)) => {
            assert_eq!(chunked.to_string().split(':').next(), whole.to_string().split(':').next());
        }
        _ => panic!("{chunked:?} in chunks, but {whole:?} whole"),
    }
}

fn check_round_trip(file: &Document) {
    let mut json = Vec::new();
    let mut sink = |chunk: &[u8]| {
        json.extend_from_slice(chunk);
        Ok(())
    };
    write(&file.image, &file.labels(), &mut sink).unwrap();
    let peer: EGraph = serde_json::from_slice(&json).unwrap();
    assert_eq!(peer.nodes.len(), file.image.num_rows());
    let again = parse(&json, Collisions::Ignore).unwrap();
    assert_eq!(again.image, file.image);
    assert_eq!((&again.op_names, &again.class_names), (&file.op_names, &file.class_names));
    assert_eq!((&again.node_names, &again.subsumed), (&file.node_names, &file.subsumed));
    assert_eq!(again.unused_class_data, file.unused_class_data);
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let peer = serde_json::from_slice::<EGraph>(json);
    let whole = parse(json, Collisions::Report);
    check_chunking(json, &whole);
    let file = match whole {
        Ok(file) => file,
        Err(error) => {
            let message = error.to_string();
            assert!(message.starts_with("line "), "{message}");
            // Where the crate is content, our complaint must not be about JSON's grammar.
            let is_grammar = ["expected `", "truncated", "unknown escape", "more text"];
            let cause = message.split('"').next().unwrap();
            assert!(peer.is_err() || !is_grammar.iter().any(|s| cause.contains(s)), "{message}");
            return;
        }
    };
    if let Ok(peer) = peer {
        assert!(peer.nodes.keys().map(AsRef::as_ref).eq(file.node_names.iter()));
    }
    check_round_trip(&file);

    let separate = parse(json, Collisions::Separate).unwrap();
    check_round_trip(&separate);
    for (file, merges) in [(&file, file.collided.is_some()), (&separate, false)] {
        let canonical = canonicalize(&file.image, &[], &Options::default()).unwrap().canonical;
        assert_eq!(!canonical.unwrap().rewrites.is_empty(), merges);
    }
});
