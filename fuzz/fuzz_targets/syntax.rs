//! Any text is a term that survives being written again, or gets an error with a place in it.

#![no_main]

use egcanon::syntax::{Atom, Token, parse};

libfuzzer_sys::fuzz_target!(|text: &str| match parse(text) {
    Ok(tokens) => {
        let written = write(text, &tokens);
        assert_eq!(meaning(&parse(&written).unwrap()), meaning(&tokens));
    }
    Err(error) => {
        let line = text.split('\n').nth(error.line - 1).unwrap();
        assert!((1..=line.chars().count() + 1).contains(&error.column));
    }
});

/// The term with every symbol quoted by serde_json, which must also agree on what was quoted.
fn write(source: &str, tokens: &[Token]) -> String {
    let mut terms: Vec<String> = Vec::new();
    for token in tokens {
        assert!(source[token.offset..].starts_with(token.text));
        let atom = match &token.atom {
            Atom::Var(name) => format!("?{name}"),
            Atom::Int(value) => value.to_string(),
            Atom::BigInt(digits) => digits.to_string(),
            Atom::Float(value) => format!("{value:e}"),
            Atom::Symbol(string) => {
                if let Ok(decoded) = serde_json::from_str::<String>(token.text) {
                    assert_eq!(&decoded, string);
                }
                serde_json::to_string(string).unwrap()
            }
        };
        let children = terms.split_off(terms.len() - token.arity as usize);
        terms.push(format!("({atom} {})", children.join(" ")));
    }
    assert_eq!(terms.len(), 1);
    terms.remove(0)
}

fn meaning<'a>(tokens: &[Token<'a>]) -> Vec<(Atom<'a>, u32)> {
    tokens.iter().map(|token| (token.atom.clone(), token.arity)).collect()
}
