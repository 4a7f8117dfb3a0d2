//! Edits the text of a table, so that its comments and its other entries stay as they are.

use anyhow::{Context, Result};
use magma_core::{
    Gpu,
    plan::{Entry, Plan, Problem, Table},
};
use toml_edit::{Array, DocumentMut, InlineTable, Item, RawString, TableLike, Value, value};

use crate::versions::Versions;

pub struct Document(DocumentMut);

impl Document {
    pub fn new(gpu: &Gpu) -> Self {
        let (mut root, (major, minor)) = (DocumentMut::new(), gpu.capability);
        root["format"] = value(i64::from(Table::FORMAT));
        root["gpu"] = value(&gpu.name);
        root["capability"] = value(Array::from_iter([major, minor].map(i64::from)));
        Self(root)
    }

    /// `text` is that of a sound table.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(text.parse()?))
    }

    pub fn set_versions(&mut self, versions: &Versions) {
        self.0["versions"] = value(InlineTable::from_iter(versions.iter().map(|(&name, version)| (name, version))));
    }

    /// Gives `plan` to `problem`, on a line among those of similar sizes.
    pub fn insert(&mut self, problem: &Problem, plan: Plan) -> Result<()> {
        let entry = Entry::new(problem, plan);
        let mut line: InlineTable = entry.to_string().parse::<Value>()?.as_inline_table().context("no entry")?.clone();
        let plan = line["plan"].clone();
        let routine = section(section(self.0.as_item_mut(), "plans"), &problem.routine.to_string());
        match routine[problem.precision.to_string()].or_insert(value(Array::new())) {
            Item::ArrayOfTables(entries) => match entries.iter_mut().filter(|old| key(*old) == entry.key()).last() {
                Some(old) => old["plan"] = value(plan),
                None => entries.push(line.into_table()),
            },
            entries => {
                let entries = entries.as_array_mut().context("the entries are no array")?;
                let keys: Vec<_> = entries.iter().map(|old| old.as_inline_table().map(|old| key(old))).collect();
                if let Some(place) = keys.iter().rposition(|&old| old == Some(entry.key())) {
                    entries.replace(place, line);
                } else {
                    end_with_comma(entries);
                    let place = keys.iter().position(|&old| old > Some(entry.key())).unwrap_or(keys.len());
                    line.decor_mut().set_prefix(take_end_of_line(entries, place) + "\n  ");
                    line.decor_mut().set_suffix("");
                    entries.insert_formatted(place, line.into());
                }
            }
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}

/// The table `name` in `parent`, which is made if need be.
fn section<'a>(parent: &'a mut Item, name: &str) -> &'a mut Item {
    let mut new = toml_edit::Table::new();
    new.set_implicit(true);
    let new = if parent.is_inline_table() { value(InlineTable::new()) } else { Item::Table(new) };
    parent[name].or_insert(new)
}

/// As [`Entry::key`].
fn key(entry: &dyn TableLike) -> [usize; 4] {
    ["m", "n", "rhs", "batch"].map(|name| entry.get(name).and_then(Item::as_integer).unwrap_or(0) as usize)
}

/// The comma goes before any comment on the last entry.
fn end_with_comma(entries: &mut Array) {
    if let (false, Some(last)) = (entries.trailing_comma(), entries.iter_mut().last()) {
        let following = last.decor().suffix().cloned().unwrap_or_default();
        last.decor_mut().set_suffix("");
        entries.set_trailing(following);
    }
    entries.set_trailing_comma(true);
}

/// Removes what ends the line before `place`, such as a comment, so that it can stay there when an entry comes between.
fn take_end_of_line(entries: &mut Array, place: usize) -> String {
    let split = |text: Option<&RawString>| {
        let text = text.and_then(RawString::as_str).unwrap_or_default();
        let (end, rest) = text.split_once('\n').unwrap_or(("", text));
        (end.trim_end().to_owned(), format!("\n{rest}"))
    };
    if let Some(next) = entries.get_mut(place) {
        let (end, rest) = split(next.decor().prefix());
        next.decor_mut().set_prefix(rest);
        return end;
    }
    let (end, rest) = split(Some(entries.trailing()));
    entries.set_trailing(rest);
    end
}

#[cfg(test)]
mod tests {
    use magma_core::{Precision, plan::Routine};

    use super::*;

    const HEAD: &str = "# Mine\nformat = 1\ngpu = 'G'\ncapability = [9, 0]\n";

    /// Gives a plan to four problems, and checks that the text then reads as the table with those plans.
    fn edited(text: &str) -> String {
        let (mut document, mut table) = (Document::parse(text).unwrap(), Table::parse(text).unwrap());
        for (routine, n) in [(Routine::Getrf, 8), (Routine::Getrf, 9), (Routine::Getrf, 30), (Routine::Gesv, 5)] {
            let problem = Problem::square(routine, Precision::D, n, 1);
            document.insert(&problem, Plan::Unblocked).unwrap();
            table.insert(&problem, Plan::Unblocked);
        }
        assert_eq!(Table::parse(&document.text()).unwrap(), table, "{}", document.text());
        document.text()
    }

    #[test]
    fn comments_stay_on_their_lines() {
        let entry = |n, kind| format!("{{ m = {n}, n = {n}, batch = 1, plan = {{ kind = \"{kind}\" }} }}");
        let (old, new) = (|n| entry(n, "dots"), |n| entry(n, "unblocked"));
        for comma in [",", ""] {
            let before = format!("{HEAD}[plans.getrf]\nd = [\n  {}, # a\n  # b\n  {}{comma} # c\n]\n", old(8), old(20));
            let after = format!("  {}, # a\n  {},\n  # b\n  {}, # c\n  {},\n]\n", new(8), new(9), old(20), new(30));
            assert!(
                edited(&before).starts_with(&format!("{HEAD}[plans.getrf]\nd = [\n{after}")),
                "{}",
                edited(&before)
            );
        }
    }

    #[test]
    fn every_way_to_write_a_table_can_be_edited() {
        for plans in [
            "",
            "plans = {}",
            "plans = { getrf = { d = [{ m = 8, n = 8, batch = 1, plan.kind = 'dots' }] } }",
            "plans.getrf.d = []",
            "[[plans.getrf.d]]\r\nm = 8\r\nn = 8\r\nbatch = 1\r\n[plans.getrf.d.plan]\r\nkind = 'dots'\r\n",
            "[plans.getrf]\nd = [{ m = 8, n = 8, batch = 1, plan.kind = 'dots' }, { m = 8, n = 8, batch = 1, plan.kind = 'lapack' }]",
        ] {
            assert!(edited(&format!("{HEAD}{plans}")).starts_with("# Mine\n"));
        }
    }

    #[test]
    fn any_name_stays_text() {
        let gpu = Gpu::described("a \"quoted\"\n'name' \\", (8, 9));
        assert_eq!(Table::parse(&Document::new(&gpu).text()).unwrap(), Table::new(&gpu));
    }
}
