//! The files under `cuda/`, and which of them a source needs.

use std::collections::BTreeMap;

/// A path relative to `cuda/`, and the file's text.
pub type Header = (&'static str, &'static str);

pub const EMBEDDED: &[Header] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Those of `headers` that `text` includes, directly or not, sorted by name.
///
/// Conditions are not evaluated, so there may be too many. NVRTC is given only these, so too few would be a compile
/// error and never a stale cache entry.
pub fn included_by(text: &str, headers: &[Header]) -> Vec<Header> {
    let mut found = BTreeMap::new();
    let mut unread = vec![text];
    while let Some(text) = unread.pop() {
        for wanted in text.lines().filter_map(included_name) {
            if let Some(&(name, contents)) = headers.iter().find(|(name, _)| *name == wanted)
                && found.insert(name, contents).is_none()
            {
                unread.push(contents);
            }
        }
    }
    found.into_iter().collect()
}

fn included_name(line: &str) -> Option<&str> {
    let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    operand.split(['"', '<', '>']).nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_includes_through_cycles_and_leaves_out_the_rest() {
        let headers = [
            ("lu/a.cuh", "#pragma once\n  #  include \"b.cuh\" // why\n// #include \"unused.cuh\""),
            ("b.cuh", "#include <lu/a.cuh>\n#include <absent>"),
            ("unused.cuh", ""),
        ];
        assert_eq!(included_by("#include \"lu/a.cuh\"", &headers), [headers[1], headers[0]]);
    }

    #[test]
    fn every_include_is_spelled_from_the_root() {
        assert!(!EMBEDDED.is_empty());
        for (name, text) in EMBEDDED {
            for wanted in text.lines().filter(|line| line.contains('"')).filter_map(included_name) {
                assert!(
                    EMBEDDED.iter().any(|header| header.0 == wanted),
                    "{name} includes {wanted}, not a path in cuda/"
                );
            }
        }
    }
}
