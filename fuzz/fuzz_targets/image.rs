//! `Image::new` accepts exactly the columns that a naive check accepts, and those canonicalize.

#![no_main]

use egcanon::{Columns, Error, Image, MAX_ID, Options, Schedule, Workers, canonicalize};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Mostly small, so that references often resolve, and sometimes at the ends of the range.
fn id(input: &mut Unstructured) -> Result<u32> {
    Ok(match input.arbitrary::<u8>()? {
        byte @ 0..=223 => u32::from(byte % 16),
        byte @ 224..=251 => u32::MAX - u32::from(byte % 4),
        _ => input.arbitrary()?,
    })
}

fn ids(input: &mut Unstructured, len: usize) -> Result<Vec<u32>> {
    (0..len).map(|_| id(input)).collect()
}

/// Usually `len`, and sometimes one off.
fn about(input: &mut Unstructured, len: usize) -> Result<usize> {
    Ok(match input.arbitrary::<u8>()? {
        254 => len.saturating_sub(1),
        255 => len + 1,
        _ => len,
    })
}

fn job(input: &mut Unstructured) -> Result<(Columns, Vec<[u32; 2]>)> {
    let rows = input.int_in_range(0..=40)?;
    let mut child_offsets = Vec::new();
    let mut slots = 0;
    for entry in 0..about(input, rows + 1)? {
        let byte: u8 = input.arbitrary()?;
        slots += if entry == 0 { 0 } else { u32::from(byte % 4) };
        child_offsets.push(if byte == 255 { id(input)? } else { slots });
    }
    let [slots, classes, costs] = [slots as usize, rows, rows].map(|len| about(input, len));
    let [has_classes, has_costs]: [bool; 2] = input.arbitrary()?;
    let [commutative, roots, unions] = input.arbitrary::<[u8; 3]>()?.map(|n| usize::from(n % 4));
    let costs = (0..costs?).map(|_| id(input).map(|id| f64::from(f32::from_bits(id))));
    let columns = Columns {
        costs: has_costs.then(|| costs.collect()).transpose()?,
        ops: ids(input, rows)?,
        child_offsets,
        children: ids(input, slots?)?,
        eclasses: has_classes.then(|| ids(input, classes?)).transpose()?,
        commutative: ids(input, commutative)?,
        roots: ids(input, roots)?,
    };
    Ok((columns, ids(input, 2 * unions)?.as_chunks().0.to_vec()))
}

fn is_valid(columns: &Columns, classes: &[u32]) -> bool {
    let Columns { ops, child_offsets: offsets, children, costs, commutative, roots, .. } = columns;
    offsets.len() == ops.len() + 1
        && (offsets[0], offsets[ops.len()] as usize) == (0, children.len())
        && offsets.is_sorted()
        && classes.len() == ops.len()
        && costs.as_ref().is_none_or(|c| c.len() == ops.len() && !c.iter().any(|c| c.is_nan()))
        && ops.iter().chain(classes).chain(commutative).all(|&id| id <= MAX_ID)
        && children.iter().chain(roots).all(|id| classes.contains(id))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((columns, unions)) = job(&mut Unstructured::new(bytes)) else { return };
    let classes =
        columns.eclasses.clone().unwrap_or_else(|| (0..).take(columns.ops.len()).collect());
    let valid = is_valid(&columns, &classes);
    let image = match Image::new(columns, &Workers::new(1)) {
        Ok(image) => image,
        Err(error) => return assert!(!valid && matches!(error, Error::Input(_)), "{error}"),
    };
    assert!(valid);
    let schedules = [Schedule::Fastest, Schedule::Synchronous { max_rounds: None }];
    let [fastest, synchronous] = schedules.map(|schedule| {
        let outcome = canonicalize(&image, &unions, &Options { schedule, ..Options::default() });
        outcome.map(|outcome| outcome.canonical.map(|c| (c.image, c.rewrites, c.row_map)))
    });
    assert_eq!(fastest.is_ok(), unions.as_flattened().iter().all(|id| classes.contains(id)));
    assert_eq!(fastest, synchronous);
});
