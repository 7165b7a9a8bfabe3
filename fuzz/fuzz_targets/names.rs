//! Names as an `.npz` file or a pickle holds them are refused, or else safe to use.

#![no_main]

use egcanon_json::{Index, Strings};

libfuzzer_sys::fuzz_target!(|input: (Vec<i8>, &[u8])| {
    let (ends, text) = input;
    let ends = ends.into_iter().map(|end| end as u64).collect();
    let Ok(strings) = Strings::from_parts(text.to_vec(), ends) else { return };
    assert_eq!(strings.iter().collect::<String>().as_bytes(), text);
    let index = Index::new(&strings).unwrap();
    for string in strings.iter() {
        let first = strings.iter().position(|other| other == string);
        assert_eq!(index.find(&strings, string).map(|at| at as usize), first);
    }
});
