//! A flame graph, read back by an XML parser.

use super::{Counts, Profile};

#[derive(Debug)]
pub struct Frame {
    /// `root;...;name`.
    pub path: String,
    pub period: u64,
    pub class: String,
    pub tooltip: String,
    pub label: Option<String>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub colour: [u8; 3],
}

pub struct Flamegraph {
    pub source: String,
    pub frames: Vec<Frame>,
    /// The title, the caption and the legend.
    pub heading: String,
    pub script: String,
}

impl Flamegraph {
    #[track_caller]
    pub fn of(profile: &Profile, flags: &str) -> Self {
        Self::parse(profile.subcommand("flamegraph", &format!("-o - {flags}")).success().stdout)
    }

    pub fn parse(source: String) -> Self {
        let document = roxmltree::Document::parse(&source).unwrap();
        let texts = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
        let names: Vec<_> = texts("name").map(|name| name.text().unwrap_or_default()).collect();
        let (mut frames, mut path) = (Vec::new(), Vec::new());
        for node in document.descendants() {
            let Some(numbers) = node.attribute("data-frame") else { continue };
            let numbers: Vec<u64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
            path.truncate(numbers[1] as usize);
            path.push(names[numbers[0] as usize]);
            let child = |tag| node.children().find(|child| child.has_tag_name(tag));
            let of_rect = |attribute| child("rect").unwrap().attribute(attribute).unwrap();
            let [x, y, width] = ["x", "y", "width"].map(|attribute| of_rect(attribute).parse().unwrap());
            frames.push(Frame {
                path: path.join(";"),
                period: numbers[2],
                class: node.attribute("class").unwrap_or_default().into(),
                tooltip: child("title").unwrap().text().unwrap().into(),
                label: child("text").map(|text| text.text().unwrap().into()),
                x,
                y,
                width,
                colour: [1, 3, 5].map(|at| u8::from_str_radix(&of_rect("fill")[at..at + 2], 16).unwrap()),
            });
        }
        let heading = document.descendants().find(|node| node.attribute("id") == Some("heading")).unwrap();
        let heading: Vec<_> = heading
            .descendants()
            .filter(|node| node.has_tag_name("text"))
            .filter_map(|it| it.text())
            .collect();
        let (heading, script) =
            (heading.join(" "), texts("script").filter_map(|script| script.text()).collect());
        Self { source, frames, heading, script }
    }

    #[track_caller]
    pub fn frame(&self, path: &str) -> &Frame {
        let frame = self.frames.iter().find(|frame| frame.path == path);
        frame.unwrap_or_else(|| panic!("no {path} in {:#?}", self.periods()))
    }

    pub fn periods(&self) -> Counts {
        self.frames.iter().map(|frame| (&frame.path, frame.period)).collect()
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        assert!(self.heading.contains(text), "no {text:?} in {:?}", self.heading);
    }
}
