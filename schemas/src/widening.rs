//! Whether a command's new shape still takes every command of its old one, with the same meaning.

use std::collections::BTreeSet;

/// A line of a shape.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    path: &'a str,
    fact: &'a str,
}

/// True if `now` only adds fields that may be left out, values that an enum may have, or null. In
/// doubt it is false.
pub(crate) fn only_widens(before: &[String], now: &[String]) -> bool {
    let before = lines(before);
    let now = lines(now);
    let mut gone = before.difference(&now);
    let mut come = now.difference(&before);
    gone.all(|line| may_go(*line)) && come.all(|line| may_come(*line, &before))
}

fn lines(shape: &[String]) -> BTreeSet<Line<'_>> {
    let mut lines = BTreeSet::new();
    for line in shape {
        let (path, fact) = line.split_once(": ").unwrap_or((line, ""));
        // A command with no fields is an object on the wire too.
        let fact = if fact == "nothing" { "object" } else { fact };
        lines.insert(Line { path, fact });
    }
    lines
}

fn may_go(line: Line) -> bool {
    line.fact == "required"
}

fn may_come(line: Line, before: &BTreeSet<Line>) -> bool {
    let facts_before = |path| {
        before
            .iter()
            .filter(move |old| old.path == path)
            .map(|old| old.fact)
    };
    if restricts_contents(line.path, before) {
        return false;
    }
    if facts_before(line.path).next().is_none() {
        // Whatever is required inside a new field binds only those who send that field.
        let parent = line.path.rsplit_once('.').map_or("", |(parent, _)| parent);
        return line.fact != "required" || facts_before(parent).next().is_none();
    }
    if line.fact.starts_with("may be ") {
        return facts_before(line.path).any(|fact| fact.starts_with("may be "));
    }
    let was_required = facts_before(line.path).any(|fact| fact == "required");
    line.fact == "null" || (line.fact.starts_with("default ") && was_required)
}

/// Whether the path leads into the contents of a list or an object that used to hold anything, as
/// when `Vec<Value>` becomes `Vec<u32>`.
fn restricts_contents(path: &str, before: &BTreeSet<Line>) -> bool {
    path.match_indices(".<").any(|(end, _)| {
        let container = &path[..end];
        let contents = format!("{container}.<");
        let was_there = before.iter().any(|old| old.path == container);
        let was_restricted = before.iter().any(|old| old.path.starts_with(&contents));
        was_there && !was_restricted
    })
}

#[cfg(test)]
mod tests {
    use super::only_widens;

    const BEFORE: [&str; 4] = [
        "data.sides: a field",
        "data.sides: integer",
        "data.sides: required",
        "data: object",
    ];

    fn widens(gone: &[&str], come: &[&str]) -> bool {
        let kept = BEFORE.iter().filter(|line| !gone.contains(line));
        let now: Vec<_> = kept.chain(come).map(ToString::to_string).collect();
        only_widens(&BEFORE.map(String::from), &now)
    }

    #[test]
    fn a_field_that_may_be_left_out_widens() {
        assert!(widens(&[], &["data.bonus: a field", "data.bonus: integer"]));
        assert!(widens(&[], &["data.at: object", "data.at.x: required"]));
        assert!(widens(
            &["data.sides: required"],
            &["data.sides: default 6"]
        ));
    }

    #[test]
    fn what_an_old_command_might_not_fit_does_not() {
        assert!(!widens(
            &[],
            &["data.bonus: a field", "data.bonus: required"]
        ));
        assert!(!widens(&[], &["data.sides: maximum 20"]));
        assert!(!widens(&[], &["data.sides: may be 6"]));
        assert!(!widens(&["data.sides: integer"], &["data.sides: string"]));
        assert!(!widens(&BEFORE[..3], &[]));
    }

    #[test]
    fn restricting_what_a_list_or_an_object_holds_does_not() {
        assert!(!widens(&[], &["data.<additionalProperties>: forbidden"]));

        let any_list = vec!["data.dice: array".to_owned()];
        let mut numbers = any_list.clone();
        numbers.push("data.dice.<items>: integer".to_owned());
        assert!(!only_widens(&any_list, &numbers));
    }

    #[test]
    fn a_new_list_or_a_new_field_of_its_items_widens() {
        let list = ["data.dice: array", "data.dice.<items>: object"];
        assert!(widens(&[], &list));

        let before = list.map(String::from);
        let mut now = before.to_vec();
        now.push("data.dice.<items>.bonus: a field".to_owned());
        assert!(only_widens(&before, &now));
    }
}
