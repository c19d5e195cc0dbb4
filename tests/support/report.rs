//! The output of `report --format json`.

use serde_json::Value;

use super::Counts;

#[derive(Debug, PartialEq)]
pub struct Report {
    pub tables: Vec<Table>,
    pub warnings: Vec<String>,
}

/// The rows of one event.
#[derive(Debug, PartialEq)]
pub struct Table {
    pub name: String,
    pub samples: u64,
    pub period: u64,
    pub rows: Vec<Value>,
}

fn number(object: &Value, field: &str) -> u64 {
    object[field].as_u64().unwrap_or_else(|| panic!("no number {field} in {object}"))
}

fn list<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    object[field].as_array().unwrap_or_else(|| panic!("no list {field} in {object}"))
}

fn text(value: &Value) -> String {
    assert!(!value.is_null(), "a field is missing");
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Report {
    pub fn parse(json: &str) -> Self {
        let report: Value = serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in {json}"));
        let table = |event: &Value| Table {
            name: text(&event["name"]),
            samples: number(event, "samples"),
            period: number(event, "period"),
            rows: list(event, "rows").to_vec(),
        };
        Self {
            tables: list(&report, "events").iter().map(table).collect(),
            warnings: list(&report, "warnings").iter().map(text).collect(),
        }
    }

    /// The table of a recording that has one event.
    #[track_caller]
    pub fn into_table(mut self) -> Table {
        assert_eq!(self.tables.len(), 1, "{self:#?}");
        self.tables.remove(0)
    }

    /// Checks that exactly one warning has `text` in it, in any case, and returns that one.
    #[track_caller]
    pub fn assert_warns_of(&self, text: &str) -> &str {
        let has_text = |warning: &&String| warning.to_lowercase().contains(&text.to_lowercase());
        let matching: Vec<&String> = self.warnings.iter().filter(has_text).collect();
        assert_eq!(matching.len(), 1, "expected one warning with {text:?} in {:#?}", self.warnings);
        matching[0]
    }
}

impl Table {
    /// `keys` are separated by commas, and their values by spaces.
    fn column(&self, keys: &str, field: &str) -> Counts {
        let name = |row: &Value| keys.split(',').map(|key| text(&row[key])).collect::<Vec<_>>().join(" ");
        self.rows.iter().map(|row| (name(row), number(row, field))).collect()
    }

    pub fn samples_by(&self, keys: &str) -> Counts {
        self.column(keys, "self_samples")
    }

    pub fn self_by(&self, keys: &str) -> Counts {
        self.column(keys, "self_period")
    }

    pub fn children_by(&self, keys: &str) -> Counts {
        self.column(keys, "children_period")
    }

    /// Every row's symbol, in order and with any repeats.
    pub fn symbols(&self) -> Vec<String> {
        self.rows.iter().map(|row| text(&row["symbol"])).collect()
    }
}
