//! Every name that the first release exported, with its type. A change that breaks this breaks users.

#![allow(clippy::type_complexity)]

use std::fmt::Debug;

use egcanon::{Image, Result, Stop, Workers};
use egcanon_json::{
    Collided, Collisions, Document, Index, Labels, MAX_NESTING, NONE, Source, Strings,
    find_collisions, read, write,
};

const _: () = {
    let _: fn(&mut dyn Source, Collisions, &Workers, Stop) -> Result<Document> = read;
    let _: fn(&Image, &Labels, &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> = write;
    let _: fn(&Image, &Workers, Stop) -> Result<Option<Collided>> = find_collisions;
    let _: fn(&Document) -> Labels = Document::labels;

    let _: fn(Vec<u8>, Vec<u64>) -> Result<Strings> = Strings::from_parts;
    let _: fn(&Strings) -> (&str, &[u64]) = Strings::parts;
    let _: fn(&Strings) -> usize = Strings::len;
    let _: fn(&Strings) -> bool = Strings::is_empty;
    let _: fn(&Strings, usize) -> &str = Strings::get;
    let _: fn(&mut Strings, &str) -> Result<()> = Strings::push;
    let _: fn(&Strings, &[u32]) -> Result<Strings> = Strings::take;

    let _: fn(&Strings) -> Result<Index> = Index::new;
    let _: fn(&Index, &Strings, &str) -> Option<u32> = Index::find;
    let _: fn(&Index) -> Option<u32> = |index| index.repeat;
    let _: (usize, u32) = (MAX_NESTING, NONE);
};

struct Once(&'static [u8]);

impl Source for Once {
    fn next_chunk(&mut self) -> Result<&[u8]> {
        Ok(std::mem::take(&mut self.0))
    }
}

#[test]
fn a_program_written_for_the_release_still_runs() -> Result<()> {
    fn is_plain<T: Clone + Debug + Eq>() {}
    fn is_copied<T: Copy + Debug>() {}
    fn is_shareable<T: Send + Sync>() {}
    is_plain::<(Collided, Collisions, Strings)>();
    is_copied::<(Collisions, Labels)>();
    is_shareable::<(Collided, Document, Index, Labels, Strings)>();

    let json = br#"{"nodes": {"m": {"op": "x", "eclass": "A"}, "n": {"op": "x", "eclass": "B"}}}"#;
    let workers = Workers::new(1);
    for collisions in [Collisions::Ignore, Collisions::Report, Collisions::Separate] {
        // With no `..` or `_`, as a user may write them, so that no field or variant is added.
        let expected = match collisions {
            Collisions::Ignore => None,
            Collisions::Report | Collisions::Separate => {
                Some(Collided { count: 1, example: (0, 1), involved: vec![true; 2] })
            }
        };
        let Document {
            image,
            op_names,
            class_names,
            node_names,
            subsumed,
            entries,
            entry_of_class,
            unused_class_data,
            dropped_roots,
            collided,
        } = read(&mut Once(json), collisions, &workers, &mut || false)?;
        assert_eq!((collided, dropped_roots), (expected, Strings::default()));
        let labels = Labels {
            op_names: &op_names,
            class_names: &class_names,
            node_names: Some(&node_names),
            subsumed: Vec::<bool>::as_slice(&subsumed),
            entries: &entries,
            entry_of_class: Vec::<u32>::as_slice(&entry_of_class),
            unused_class_data: String::as_str(&unused_class_data),
        };
        let mut written = Vec::new();
        write(&image, &labels, &mut |chunk| {
            written.extend_from_slice(chunk);
            Ok(())
        })?;
        let again = read(&mut written.chunks(7), Collisions::Ignore, &workers, &mut || false)?;
        assert_eq!(again.node_names.iter().collect::<Vec<&str>>(), ["m", "n"]);
    }
    Ok(())
}
