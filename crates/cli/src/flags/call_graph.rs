//! The argument of `-g`: words and numbers in any order.

use perfread_output::report::{GraphMode, GraphStyle, GraphValue};
use perfread_profile::Order;

use super::values;

/// What `-g` alone means.
pub const BARE: &str = "graph,caller";

#[derive(Clone, Copy, Debug, Default)]
pub struct CallGraph {
    pub is_off: bool,
    pub style: GraphStyle,
    pub threshold: Option<f64>,
    pub order: Option<Order>,
    pub by_line: bool,
}

type Word = (&'static str, fn(&mut CallGraph));

/// In the order in which perf tries abbreviations.
const WORDS: [Word; 13] = [
    ("none", |graph| graph.is_off = true),
    ("graph", |graph| graph.style.mode = GraphMode::Graph),
    ("flat", |graph| graph.style.mode = GraphMode::Flat),
    ("fractal", |graph| graph.style.mode = GraphMode::Fractal),
    ("folded", |graph| graph.style.mode = GraphMode::Folded),
    ("caller", |graph| graph.order = Some(Order::Caller)),
    ("callee", |graph| graph.order = Some(Order::Callee)),
    ("function", |graph| graph.by_line = false),
    ("address", |graph| graph.by_line = true),
    ("srcline", |graph| graph.by_line = true),
    ("percent", |graph| graph.style.value = GraphValue::Percent),
    ("period", |graph| graph.style.value = GraphValue::Period),
    ("count", |graph| graph.style.value = GraphValue::Count),
];

pub fn parse(text: &str) -> Result<CallGraph, String> {
    let mut graph = CallGraph::default();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        match (WORDS.iter().find(|(word, _)| word.starts_with(item)), graph.threshold, item.parse()) {
            (Some((_, apply)), ..) => apply(&mut graph),
            (None, None, _) if let Ok(threshold) = values::percent(item) => graph.threshold = Some(threshold),
            (None, Some(_), Ok(limit)) => graph.style.limit = Some(limit).filter(|&limit| limit > 0),
            _ if item == "branch" => return Err("perfread does not support perf's `branch`".into()),
            _ => {
                let words = WORDS.map(|(word, _)| word).join(", ");
                return Err(format!(
                    "`{item}` is neither a threshold, nor a limit after it, nor one of {words}"
                ));
            }
        }
    }
    Ok(graph)
}
