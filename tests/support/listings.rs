//! What `annotate --format json` prints, read back.

use serde_json::Value;

use super::{Counts, Outcome};

pub struct Listings {
    /// Those of the first event.
    pub all: Vec<Value>,
    pub warnings: String,
}

fn items<'a>(object: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[field].as_array().unwrap().iter()
}

impl Listings {
    #[track_caller]
    pub fn of(outcome: Outcome) -> Self {
        let document: Value = serde_json::from_str(&outcome.success().stdout).unwrap();
        Self {
            all: items(&document["events"][0], "listings").cloned().collect(),
            warnings: document["warnings"].to_string(),
        }
    }

    pub fn symbols(&self) -> Vec<&str> {
        self.all.iter().map(|listing| listing["symbol"].as_str().unwrap()).collect()
    }

    pub fn regions(&self) -> impl Iterator<Item = &Value> {
        self.all.iter().flat_map(|listing| items(listing, "regions"))
    }

    pub fn lines(&self) -> impl Iterator<Item = &Value> {
        self.regions().flat_map(|region| items(region, "lines"))
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Value> {
        self.all.iter().flat_map(|listing| items(listing, "pieces"))
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Value> {
        self.pieces().flat_map(|piece| items(piece, "instructions"))
    }

    /// A field of each line where it is not zero, by the line's number.
    pub fn by_line(&self, field: &str) -> Counts {
        let all = self.lines().map(|line| (line["line"].to_string(), line[field].as_u64().unwrap()));
        all.filter(|&(_, amount)| amount > 0).collect()
    }

    /// The state of the first region's source, and whether any text is shown.
    pub fn source(&self) -> (&str, bool) {
        let state = self.regions().next().unwrap()["source"].as_str().unwrap();
        (state, self.lines().any(|line| line["text"].is_string()))
    }
}
