//! Runs egglog files, and says how long each took and which rules took the longest.
//!
//! `cargo run --release -p egcanon-egglog --example run -- [-j THREADS] [--repeat N] [--rules N] FILE...`

use std::error::Error;
use std::time::Instant;

use egcanon::Workers;
use egcanon_egglog::{Files, Options, Program, Progress};

fn main() -> Result<(), Box<dyn Error>> {
    let (mut threads, mut repeats, mut rules) = (1, 1, 0);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let setting = match argument.as_str() {
            "-j" => &mut threads,
            "--repeat" => &mut repeats,
            "--rules" => &mut rules,
            file => {
                if let Err(error) = run(file, threads, repeats, rules) {
                    eprintln!("{error}");
                    std::process::exit(1);
                }
                continue;
            }
        };
        *setting = arguments.next().ok_or("an option needs a number")?.parse()?;
    }
    Ok(())
}

/// Prints the file's output, and on standard error the least of its times.
fn run(file: &str, threads: usize, repeats: usize, rules: usize) -> Result<(), Box<dyn Error>> {
    let (text, workers) = (std::fs::read_to_string(file)?, Workers::new(threads));
    let (mut best, mut best_loading) = (f64::INFINITY, f64::INFINITY);
    for repeat in 1..=repeats {
        let start = Instant::now();
        let milliseconds = || start.elapsed().as_secs_f64() * 1e3;
        let mut program = Program::new(workers)?;
        program.set_files(Files::Anywhere { facts: "".into() });
        let mut iterations = 0;
        let progress = &mut |progress: &Progress| {
            iterations = progress.iterations;
            if iterations == 1 {
                best_loading = best_loading.min(milliseconds());
            }
        };
        let options = Options { file: Some(file), progress: Some(progress), ..Options::default() };
        let output = program.run_with(&text, options)?;
        best = best.min(milliseconds());
        if repeat < repeats {
            continue;
        }
        print!("{output}");
        let rows: usize = program.sizes()?.iter().map(|(_, size)| size).sum();
        let report = program.report();
        let in_rules = report.iter().map(|rule| rule.seconds).sum::<f64>() * 1e3;
        eprintln!(
            "{file}: {best:.1} ms ({:.1} to the end of the first iteration, {in_rules:.1} in rules), \
             {iterations} iterations, {rows} rows",
            best_loading.min(best)
        );
        for rule in report.iter().take(rules) {
            let milliseconds = rule.seconds * 1e3;
            eprintln!(
                "{milliseconds:9.2} ms {:9} matches  line {}: {}",
                rule.matches, rule.line, rule.name
            );
        }
    }
    Ok(())
}
