//! The reader and the writer against the egraph-serialize crate and egg.

use std::path::{Path, PathBuf};

use egcanon::Workers;
use egcanon_json::{Collisions, Document, read, write};
use egraph_serialize::EGraph;

#[allow(dead_code)]
#[path = "../examples/export_egg.rs"]
mod export_egg;

fn parse(json: &[u8], collisions: Collisions) -> Document {
    read(&mut json.chunks(1 << 20), collisions, &Workers::new(3), &mut || false).unwrap()
}

fn written(file: &Document) -> Vec<u8> {
    let mut json = Vec::new();
    let mut sink = |chunk: &[u8]| {
        json.extend_from_slice(chunk);
        Ok(())
    };
    write(&file.image, &file.labels(), &mut sink).unwrap();
    json
}

/// Checks that the crate's e-graph says what `file` says.
fn assert_agree(peer: &EGraph, file: &Document) {
    let image = &file.image;
    let class_name = |class: &u32| file.class_names.get(*class as usize).to_owned();
    assert_eq!(peer.nodes.len(), image.num_rows());
    for (row, (id, node)) in peer.nodes.iter().enumerate() {
        assert_eq!(id.as_ref(), file.node_names.get(row));
        assert_eq!(node.op, file.op_names.get(image.ops()[row] as usize));
        assert_eq!(node.eclass.to_string(), class_name(&image.eclasses()[row]));
        assert_eq!(node.subsumed, file.subsumed.get(row) == Some(&true));
        let children = node.children.iter().map(|child| peer.nid_to_cid(child).to_string());
        assert!(children.eq(image.children_of(row).iter().map(class_name)));
        // By default serde_json may be a bit or two off.
        let cost = image.costs().map_or(1.0, |costs| costs[row]).clamp(-1e308, 1e308);
        assert!((*node.cost - cost).abs() <= cost.abs() * 1e-15, "{} and {cost}", node.cost);
    }
    let roots = peer.root_eclasses.iter().filter(|root| peer.classes().contains_key(*root));
    assert!(roots.map(ToString::to_string).eq(image.roots().iter().map(class_name)));
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { json_files(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|suffix| suffix == "json"))
        .collect()
}

#[test]
#[ignore = "needs real inputs: `make test-rust` runs it if EGCANON_CORPUS names their folder"]
fn the_crate_reads_all_of_the_corpus_as_written_back() {
    let corpus = std::env::var_os("EGCANON_CORPUS").expect("EGCANON_CORPUS names no folder");
    // A relative path starts at the repository's root.
    let paths = json_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(corpus));
    assert!(!paths.is_empty());
    for path in paths {
        println!("{}", path.display());
        let original = std::fs::read(&path).unwrap();
        for collisions in [Collisions::Report, Collisions::Separate] {
            let file = parse(&original, collisions);
            let peer: EGraph = serde_json::from_slice(&written(&file)).unwrap();
            assert_agree(&peer, &file);
            // The crate can't read the dialects themselves.
            if let Ok(direct) = serde_json::from_slice::<EGraph>(&original) {
                assert_agree(&direct, &file);
                assert_eq!(direct.class_data, peer.class_data);
            }
        }
    }
}

#[test]
fn the_crate_reads_what_the_format_has_no_words_for() {
    let json = r#"{"nodes": {
        "\n\"\\": {"op": "\u0000é\ud83d\ude00", "eclass": 1, "cost": null, "subsumed": true},
        "b": {"op": "[...]", "eclass": "b", "cost": -Infinity},
        "c": {"op": "+", "children": [1, "b"], "eclass": 2, "egcanon_commutative": true},
        "d": {"op": "+", "children": ["b", 1], "eclass": 3, "egcanon_commutative": true}
    }, "root_eclasses": [3], "class_data": {"1": {"type": null, "size": [4]}, "gone": {}}}"#;
    let file = parse(json.as_bytes(), Collisions::Separate);
    assert_eq!(file.collided.as_ref().unwrap().example, (2, 3));
    let json = written(&file);
    assert_agree(&serde_json::from_slice(&json).unwrap(), &file);
    let again = parse(&json, Collisions::Report);
    assert_eq!((again.image, again.collided), (file.image, None));
}

egg::define_language! {
    enum Math {
        Number(i32),
        "+" = Add([egg::Id; 2]),
        Symbol(egg::Symbol),
    }
}

#[test]
fn the_egg_export_keeps_apart_what_prints_alike() {
    let mut egraph = egg::EGraph::<Math, ()>::default();
    let leaves = [Math::Number(1), Math::Symbol("1".into()), Math::Symbol("x".into())];
    let [number, symbol, x] = leaves.map(|leaf| egraph.add(leaf));
    let sums = [number, symbol, x].map(|leaf| egraph.add(Math::Add([leaf, leaf])));
    egraph.union(x, number);
    egraph.rebuild();

    let json = export_egg::export(&egraph, &sums).to_string();
    let file = parse(json.as_bytes(), Collisions::Report);
    assert_agree(&serde_json::from_str(&json).unwrap(), &file);
    assert_eq!(file.collided, None);
    assert_eq!(file.image.num_rows(), egraph.total_number_of_nodes());
    assert_eq!(file.image.num_classes(), egraph.number_of_classes());
    assert_eq!((file.op_names.len(), file.image.roots().len()), (4, 3));
}
