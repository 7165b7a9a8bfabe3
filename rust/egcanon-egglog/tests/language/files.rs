//! The commands that read and write files.

use std::fs;
use std::path::Path;

use egcanon_egglog::{ErrorKind, Files, Program};

use crate::{new_program, scratch};

fn within(directory: &Path) -> Program {
    let mut program = new_program();
    program.set_files(Files::Within(directory.into()));
    program
}

#[test]
fn files_are_included_read_and_written() {
    let directory = scratch("read_and_written");
    let header =
        "(datatype Town (Named String)) (function far (String f64) i64 :merge (max old new))";
    fs::write(directory.join("header.egg"), header).unwrap();
    fs::write(directory.join("far.tsv"), "\u{feff}Köln\t1.5\t7\r\nKöln \t1.5\t9\r\n\r\nUlm\t2\t3")
        .unwrap();
    fs::write(directory.join("towns.tsv"), "Ulm\nUlm\nJena\n").unwrap();
    let text = r#"(include "header.egg") (input far "far.tsv") (input Named "./towns.tsv") (print-size)
        (output "out.txt" (far "Köln" 1.5)) (output "out.txt" (Named "Ulm") 2.0)
        (print-function far :file "table.txt") (print-function far 1 :mode csv :file "table.txt")
        (rule ((Named n)) () :name "a \"b\"") (run 1) (print-stats :file "stats.json")"#;
    assert_eq!(within(&directory).run(text).unwrap(), "((Named 2)\n (far 2))\n");
    let read = |name| fs::read_to_string(directory.join(name)).unwrap();
    assert_eq!(read("out.txt"), "9\n(Named \"Ulm\")\n2.0\n");
    assert!(
        ["far,\"\"\"Köln\"\"\",1.5,9\n", "far,\"\"\"Ulm\"\"\",2.0,3\n"]
            .contains(&&*read("table.txt"))
    );
    let stats: serde_json::Value = serde_json::from_str(&read("stats.json")).unwrap();
    assert_eq!(stats["num_matches_per_rule"]["a \"b\""], 2);
}

#[test]
fn a_bad_file_is_blamed_and_adds_nothing() {
    let directory = scratch("bad_files");
    fs::write(directory.join("word.tsv"), "1\t2\n3\tfour\n").unwrap();
    fs::write(directory.join("commas.tsv"), "1,2\n").unwrap();
    fs::write(directory.join("latin.egg"), b"(edge 1 2)\n; \xe9").unwrap();
    fs::write(directory.join("typo.egg"), "\n\n (egde 1 2)").unwrap();
    fs::write(directory.join("loop.egg"), "(include \"loop.egg\")").unwrap();
    let mut program = within(&directory);
    program.run("(relation edge (i64 i64))").unwrap();
    for (command, expected) in [
        ("(input edge \"word.tsv\")", "word.tsv:2:3: expected an i64, but found `four`"),
        ("(input edge \"commas.tsv\")", "commas.tsv:1:1: expected 2 fields with tabs between"),
        ("(input edge \"absent.tsv\")", "absent.tsv`: "),
        ("(include \"latin.egg\")", "line 2 is not UTF-8"),
        ("(include \"typo.egg\")", "typo.egg:3:3: unknown function `egde`"),
        ("(include \"loop.egg\")", "does a file include itself?"),
    ] {
        let error = program.run(command).unwrap_err();
        assert!(error.kind == ErrorKind::Input && error.to_string().contains(expected), "{error}");
    }
    assert_eq!(program.run("(print-size edge)").unwrap(), "0\n");
}

#[cfg(unix)]
#[test]
fn no_path_leaves_the_directory() {
    let outside = scratch("confined");
    let directory = outside.join("inside");
    fs::create_dir(&directory).unwrap();
    fs::write(outside.join("other.egg"), "").unwrap();
    for (link, target) in [("up", ".."), ("link.egg", "../other.egg"), ("dangling", "../new.txt")] {
        std::os::unix::fs::symlink(target, directory.join(link)).unwrap();
    }
    let absolute = outside.join("other.egg");
    let paths =
        ["../other.egg", "../new.txt", "up/other.egg", "up/new.txt", "link.egg", "dangling"];
    for path in paths.into_iter().chain(absolute.to_str()) {
        for command in [format!("(include {path:?})"), format!("(output {path:?} 1)")] {
            assert_eq!(within(&directory).run(&command).expect_err(path).kind, ErrorKind::Input);
        }
    }
    assert_eq!(fs::read(&absolute).unwrap(), b"");
    assert!(!outside.join("new.txt").exists());

    let mut program = new_program();
    program.set_files(Files::Anywhere { facts: directory });
    program.run("(output \"../new.txt\" 1)").unwrap();
    assert_eq!(fs::read(outside.join("new.txt")).unwrap(), b"1\n");
}
