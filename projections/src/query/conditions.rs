//! Putting a statement's conditions and parameters together.

use roomlog_event_store::db::{self, Value, sql};

/// Only the conditions that a query has are written, so that the planner sees plain ones.
pub(super) struct Conditions<'a> {
    text: String,
    values: Vec<Value<'a>>,
}

impl<'a> Conditions<'a> {
    /// Those of one build's rows, under the alias `w`. `$1` is the build and `$2` the limit.
    pub fn new(build: i64, limit: usize) -> Self {
        Self {
            text: "w.build = $1".into(),
            values: vec![build.into(), limit.into()],
        }
    }

    /// Each `?` in `condition` stands for the next value.
    pub fn and<const N: usize>(&mut self, condition: &str, values: [Value<'a>; N]) {
        self.text += &format!(" AND {condition}");
        for value in values {
            self.values.push(value);
            let parameter = format!("${}", self.values.len());
            self.text = self.text.replacen('?', &parameter, 1);
        }
    }

    /// Ends a clause and returns its text. Later conditions are for another clause of the same
    /// statement.
    pub fn take_clause(&mut self) -> String {
        std::mem::replace(&mut self.text, "true".into())
    }

    /// The statement that the clauses were written into, with their values.
    pub fn bind_to(self, statement: String) -> db::Statement<'a> {
        let mut query = sql(statement);
        for value in self.values {
            query = query.bind(value);
        }
        query
    }
}
