//! `perfread completions` and `perfread man`, both made from the flag definitions.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::Outcome;
use crate::destination::Destination;

const ENDING: &str = r#".SH "EXIT STATUS"
0 done, 1 failed, 2 wrong usage, 3 the recording was damaged or unfinished, 4 diff \-\-fail\-above was exceeded.
.SH "SEE ALSO"
.BR perf\-record (1)
"#;

fn print(text: &[u8]) -> Result<Outcome> {
    Destination::new(None, false, &[])?.write(|out| Ok(out.write_all(text)?))?;
    Ok(Outcome::Done)
}

pub fn completions(shell: Shell, mut command: Command) -> Result<Outcome> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "perfread", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub fn man(command: Command) -> Result<Outcome> {
    let (mut page, mut command) = (Vec::new(), command.disable_help_subcommand(true));
    command.build();
    let whole = Man::new(command.clone());
    for render in [Man::render_title, Man::render_name_section, Man::render_synopsis_section] {
        render(&whole, &mut page)?;
    }
    // A hyphen at the end of a line would seem to be part of a flag or a key.
    page.extend(b".nh\n.ad l\n");
    for command in command.get_subcommands() {
        describe(command, &mut page)?;
    }
    page.extend(ENDING.as_bytes());
    print(&page)
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    writeln!(page, ".SH \"PERFREAD {}\"", command.get_name().to_uppercase())?;
    // The generated synopsis lists every flag again, and none with its value.
    let usage = command.clone().render_usage();
    write_verbatim(page, &format!("{}\n\n{usage}", command.get_about().unwrap_or_default()))?;
    let mut options = Vec::new();
    Man::new(command.clone()).render_options_section(&mut options)?;
    for line in String::from_utf8_lossy(&options).lines() {
        writeln!(page, "{}", line.strip_prefix(".SH").map_or(line.into(), |title| format!(".SS{title}")))?;
    }
    write_verbatim(page, &command.get_after_help().map(ToString::to_string).unwrap_or_default())
}

fn write_verbatim(page: &mut Vec<u8>, text: &str) -> io::Result<()> {
    let roff = text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('`', "\\(ga");
    writeln!(page, ".PP\n.nf\n{roff}\n.fi")
}
