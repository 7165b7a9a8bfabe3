//! Any text is a term that prints and reads back, or gets an error with a place in it. The same
//! holds for any bytes as a rules file.

#![no_main]

use egcanon::{Error, RulesFile, Term, Value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match text.parse::<Term>() {
        Ok(term) => check_term(&term),
        Err(error) => check_place(&error, &text),
    }
    // serde_json must agree on what a quoted atom means.
    if let Ok(string) = serde_json::from_str::<String>(&text) {
        assert_eq!(Value::from_spelling(text.trim()), Some(string.into()));
    }
    match RulesFile::read(bytes) {
        Ok(file) => {
            let sides = file.rules.iter().flat_map(|rule| [&rule.lhs, &rule.rhs]);
            sides.chain(&file.terms).for_each(check_term);
        }
        Err(error) => check_place(&error, &text.replace("\r\n", "\n").replace('\r', "\n")),
    }
});

fn check_term(term: &Term) {
    assert_eq!(term.to_string().parse().as_ref(), Ok(term));
    for value in &term.operators {
        let printed = value.to_string();
        if printed.starts_with('"') {
            assert_eq!(serde_json::from_str::<String>(&printed).ok().as_deref(), value.as_text());
        }
    }
}

fn check_place(error: &Error, text: &str) {
    let message = error.to_string();
    let mut numbers = message.split([' ', ',', ':']).filter_map(|word| word.parse::<usize>().ok());
    let (line, column) = (numbers.next().unwrap(), numbers.next().unwrap());
    let line = text.split('\n').nth(line - 1).unwrap();
    assert!((1..=line.len() + 1).contains(&column));
}
