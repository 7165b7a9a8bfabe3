//! egglog's language, through [`Program`].

mod egglogs_own;
mod errors;
mod files;
mod running;

use std::path::{Path, PathBuf};

use egcanon::Workers;
use egcanon_egglog::Program;

fn new_program() -> Program {
    Program::new(Workers::new(1)).unwrap()
}

fn run(text: &str) -> String {
    new_program().run(text).unwrap_or_else(|error| panic!("{error}"))
}

/// An empty directory for one test.
fn scratch(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if path.exists() {
        std::fs::remove_dir_all(&path).unwrap();
    }
    std::fs::create_dir_all(&path).unwrap();
    path
}

/// Each `.out` file is what egglog 3.0.0 prints for the program beside it.
#[test]
fn programs_print_what_egglog_prints() {
    for name in ["merges", "printing", "queries", "removal", "schedules"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language/programs").join(name);
        let read = |extension| std::fs::read_to_string(path.with_extension(extension)).unwrap();
        for threads in [1, 3] {
            let printed = Program::new(Workers::new(threads)).unwrap().run(&read("egg"));
            let printed = printed.unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(printed, read("out"), "{name}");
        }
    }
}
