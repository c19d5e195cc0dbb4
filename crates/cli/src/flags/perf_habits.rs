//! What perf's users type and perfread has no flag for: negated switches, and what only perf has.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Command};

const OF_BOTH: &str = "-D --dump-raw-trace --stitch-lbr --itrace --addr2line --unwind-style --demangle-kernel \
    --switch-on --switch-off --show-on-off-events";
const OF_REPORT: &str = "-T --threads --pretty --gtk --branch-history --total-cycles --mem-mode --socket-filter \
    --source --asm-raw -M --disassembler-style --objdump --prefix --prefix-strip --percent-type --latency \
    --parallelism --addr2line-style -m --modules --ignore-vmlinux --group-sort-idx --skip-empty \
    --show-ref-call-graph --raw-trace --samples --disable-order";
const OF_SCRIPT: &str = "-s --script -g --gen-script -l --list -L --Latency -a --all-cpus -d --debug-mode --dsos -S \
    --symbols --addr-range --call-trace --call-ret-trace --deltatime --reltime --dlarg --dlfilter --list-dlfilters \
    --dump-unsorted-raw-trace --graph-function --guest-code --guestkallsyms --guestmodules --guestmount \
    --guestvmlinux --insn-trace --xed --max-blocks --merge-callchains --per-event-dump --show-bpf-events \
    --show-cgroup-events --show-kernel-path --show-lost-events --show-mmap-events --show-namespace-events \
    --show-round-events --show-switch-events --show-task-events --show-text-poke-events --stop-bt";

const OF_DIFF: &str = "-F --formula --stream --cycles-hist -m --modules";
const OF_ANNOTATE: &str = "-m --modules --asm-raw --objdump --prefix --prefix-strip --percent-type --tui --gtk --group \
    --show-total-period --skip-empty --ignore-vmlinux --data-type --type-stat --insn-stat --code-with-type";

/// Without this list, `perfread record` would be told to try `report`.
const COMMANDS: &str =
    "record top stat list trace archive inject probe evlist buildid-list buildid-cache c2c mem sched lock";

/// The commands that stand in for perf's, with the flags that they lack.
const LACKING: [(&str, &str); 4] =
    [("report", OF_REPORT), ("script", OF_SCRIPT), ("diff", OF_DIFF), ("annotate", OF_ANNOTATE)];

/// Gives each switch of those commands a `--no-` form that undoes it, as perf does.
pub fn with_negations(command: Command) -> Command {
    let add = |command: Command| {
        let has = |name: &str| command.get_arguments().any(|flag| flag.get_long() == Some(name));
        let negation = |flag: &Arg| {
            let long = flag.get_long().filter(|long| !long.starts_with("no-"))?;
            let name: &'static str = Some(format!("no-{long}")).filter(|name| !has(name))?.leak();
            Some(
                Arg::new(name).long(name).action(ArgAction::SetTrue).hide(true).overrides_with(flag.get_id()),
            )
        };
        let is_switch = |flag: &&Arg| matches!(flag.get_action(), ArgAction::SetTrue | ArgAction::Count);
        let negations: Vec<_> = command.get_arguments().filter(is_switch).filter_map(negation).collect();
        command.args(negations)
    };
    LACKING.iter().fold(command, |command, (name, _)| command.mut_subcommand(name, add))
}

/// The command or flag of perf's, if any, that an argument spells or abbreviates and perfread lacks.
/// The parser may have taken such an abbreviation for a flag of ours, so it is refused even without an `error`.
pub fn unsupported(
    command: &Command,
    arguments: &[OsString],
    error: Option<&clap::Error>,
) -> Option<&'static str> {
    let name = arguments.get(1)?.to_str()?;
    if let Some(command) = COMMANDS.split(' ').find(|command| *command == name) {
        return Some(command);
    }
    let (_, own) = LACKING.iter().find(|(known, _)| *known == name)?;
    let lacking = || own.split(' ').chain(OF_BOTH.split(' '));
    if let Some(error) = error.filter(|error| error.kind() == ErrorKind::UnknownArgument)
        && let Some(ContextValue::String(unknown)) = error.get(ContextKind::InvalidArg)
        && let Some(flag) = lacking().find(|flag| flag == unknown)
    {
        return Some(flag);
    }
    let ours = command.find_subcommand(name)?;
    let words = arguments.iter().take_while(|word| *word != "--").filter_map(|word| word.to_str());
    words
        .filter_map(|word| word.strip_prefix("--")?.split('=').next())
        .filter(|word| ours.get_arguments().all(|flag| flag.get_long() != Some(word)))
        .map(|word| word.trim_prefix("no-"))
        .find_map(|word| {
            let fitting =
                lacking().filter(|flag| flag.strip_prefix("--").is_some_and(|it| it.starts_with(word)));
            fitting.min_by_key(|flag| flag.len())
        })
}
