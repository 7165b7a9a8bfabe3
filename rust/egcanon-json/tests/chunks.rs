//! Where chunks end, where pieces are cut and how many threads parse them must make no difference.

use egcanon::{Error, Workers};
use egcanon_json::{Collisions, Document, read};

fn parse(json: &[u8], chunk: usize, threads: usize) -> Result<Document, Error> {
    read(&mut json.chunks(chunk), Collisions::Report, &Workers::new(threads), &mut || false)
}

/// Ids of every length near the inline limit, some of which hold what looks like the end of a node.
fn name(row: usize) -> String {
    let decoy = r#"},\"x\":{\"op\":\"x\",\"eclass\":1},"#;
    match row % 5 {
        0 => format!("{row}{decoy}"),
        1 => format!("é😀{row}"),
        _ => format!("{row:_>width$}", width = row % 15),
    }
}

fn child(row: usize, rows: usize) -> usize {
    (row * 7919 + 13) % rows
}

/// One node a line, from line 2 on, in two layouts.
fn file(rows: usize) -> String {
    let nodes = (0..rows).map(|row| {
        let (id, class, child) = (name(row), row / 2, name(child(row, rows)));
        let decoy = r#""x": {"a": {"op": "a", "eclass": 0},"b": {"op": "b", "eclass": 0}}, "#;
        let extra = if row % 7 < 2 { decoy } else { "" };
        format!(
            r#""{id}": {{{extra}"op": "f", "children": ["{child}", {class}], "eclass": {class}, "cost": {row}.25}}"#
        )
    });
    let nodes = nodes.collect::<Vec<_>>().join(",\n");
    format!(
        "\u{FEFF}{{\"size\": 12345.5e1, \"nodes\": {{\n{nodes}}}, \"root_eclasses\": [10, 0], \
         \"class_data\": {{\"1\": {{\"type\": \"T\"}},\"2\": null, \"3\": 125}}}} "
    )
}

fn check(file: &Document, rows: usize) {
    let image = &file.image;
    assert_eq!((image.num_rows(), image.roots()), (rows, &[10, 0][..]));
    assert_eq!(file.entries.get(file.entry_of_class[3] as usize), r#"{"data":"125"}"#);
    for row in 0..rows {
        assert_eq!(file.node_names.get(row), name(row).replace('\\', ""));
        assert_eq!(image.children_of(row), [child(row, rows) as u32 / 2, row as u32 / 2]);
        assert_eq!(image.ops()[row], u32::from(row / 2 == 1));
        assert_eq!(image.costs().unwrap()[row], row as f64 + 0.25);
    }
}

#[test]
fn chunks_of_any_size() {
    let json = file(40);
    (1..300).for_each(|chunk| check(&parse(json.as_bytes(), chunk, 1).unwrap(), 40));
}

#[test]
fn several_threads_on_a_large_file() {
    let json = file(100_000);
    for (chunk, threads) in [(300_001, 2), (1 << 20, 4), (usize::MAX, 3)] {
        check(&parse(json.as_bytes(), chunk, threads).unwrap(), 100_000);
    }
}

#[test]
fn errors_name_the_same_place_however_the_text_arrives() {
    let json = file(9000).replace("7001.25", "NaN");
    let place = json.lines().nth(7002).unwrap().split("NaN").next().unwrap().chars().count() + 1;
    let flat = json.replace('\n', "");
    let flat_place = flat.split("NaN").next().unwrap().chars().count();
    let dangling = file(9000)
        .replace(r#", 3500], "eclass": 3500, "cost": 7001"#, r#", -1], "eclass": 3500, "cost": 1"#);
    let flat_dangling = dangling.replace('\n', "");
    let id = format!("\"{}\": {{", name(7001));
    let id_place = flat_dangling.split(&id).next().unwrap().chars().count();
    for (json, start) in [
        (json, format!("line 7003, column {place}: the cost is NaN")),
        (flat, format!("line 1, column {flat_place}: the cost is NaN")),
        (dangling, "line 7003, column 1: child \"-1\"".to_owned()),
        (flat_dangling, format!("line 1, column {id_place}: child \"-1\"")),
    ] {
        for chunk in [7, 4096, 300_000, usize::MAX] {
            let message = parse(json.as_bytes(), chunk, 2).unwrap_err().to_string();
            assert!(message.starts_with(&start), "{message}");
        }
    }
}

#[test]
fn threads_report_the_first_duplicate_id_and_the_same_collisions() {
    let rows = 140_000;
    let leaves = |ids: usize| {
        let node =
            |row| format!(r#""{}": {{"op": "{}", "eclass": {row}}}"#, row % ids, row % 100_000);
        format!("{{\"nodes\": {{{}}}}}", (0..rows).map(node).collect::<Vec<_>>().join(",\n"))
    };
    let (distinct, repeated) = (leaves(rows), leaves(90_000));
    for threads in [1, 3, 4] {
        let collided = parse(distinct.as_bytes(), 1 << 20, threads).unwrap().collided.unwrap();
        assert_eq!((collided.count, collided.example), (40_000, (0, 100_000)));
        assert!((0..rows).all(|row| collided.involved[row] == (row % 100_000 < 40_000)));
        let error = parse(repeated.as_bytes(), 1 << 20, threads).unwrap_err();
        assert_eq!(error.to_string(), "line 90001, column 1: duplicate node id \"0\"");
    }
}

#[test]
fn a_repeated_key_has_one_place_even_if_a_chunk_ends_at_its_colon() {
    let json = br#"{"nodes": {"a": {"op": "x", "op":   "y"}}}"#;
    for chunk in 1..json.len() {
        let message = parse(json, chunk, 1).unwrap_err().to_string();
        assert!(
            message.starts_with("line 1, column 37: the key \"op\" appears twice"),
            "{message}"
        );
    }
}

#[test]
fn costs_are_rounded_as_the_standard_library_rounds_them() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut digits = |most| {
        let count = random.u32(1..most);
        random.u64(..10u64.pow(count))
    };
    let costs: Vec<_> = (0..20_000).map(|_| format!("{}.{}", digits(12), digits(12))).collect();
    let node = |(row, cost)| format!(r#""{row}": {{"op": "", "eclass": 0, "cost": {cost}}}"#);
    let nodes: Vec<_> = costs.iter().enumerate().map(node).collect();
    let file =
        parse(format!(r#"{{"nodes": {{{}}}}}"#, nodes.join(",")).as_bytes(), 999, 1).unwrap();
    let expected: Vec<f64> = costs.iter().map(|cost| cost.parse().unwrap()).collect();
    assert_eq!(file.image.costs().unwrap(), expected);
}

#[test]
fn reading_can_be_stopped() {
    let json = file(9000);
    let mut chunks = json.as_bytes().chunks(1 << 19);
    let outcome = read(&mut chunks, Collisions::Ignore, &Workers::new(2), &mut || true);
    assert_eq!(outcome.unwrap_err(), Error::Interrupted);
    assert!(chunks.next().is_some());
}
