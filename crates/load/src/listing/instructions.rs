//! The instructions of a function, piece by piece, with their lines, targets and costs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use perfread_binaries::mlton::SmlFunction;
use perfread_binaries::{Binary, Instruction, Pointee, Position, Symbol, Syntax};
use perfread_demangle::Name;
use perfread_profile::{
    BranchCount, Code, Function, FunctionId, FunctionKind, InstructionLine, Level, ListedInstruction,
    ModuleId, Piece, Profile, Taken, Weight,
};

use super::Lister;

/// The decoded code of one symbol.
struct Decoded {
    end: u64,
    is_inlined: bool,
    instructions: Vec<Instruction>,
}

pub(super) fn is_name_of(raw: &str, function: &Function) -> bool {
    function.spellings().any(|spelling| spelling == raw) || Name::parse(raw).identity() == *function.name
}

fn is_piece_of(symbol: &Symbol, function: &Function) -> bool {
    symbol.names.iter().any(|name| is_name_of(name.text, function))
}

fn extent(binary: &Binary, address: u64) -> Option<Range<u64>> {
    binary.symbol_at(address).map(|symbol| symbol.addresses).or_else(|| binary.unwind_range(address))
}

/// An address in each basic block of a Standard ML function. MLton gives every block a symbol.
fn sml_blocks(binary: &Binary, function: &Function, profile: &Profile) -> Vec<u64> {
    let declared =
        function.declaration.map(|line| Position { path: &profile[line.file].path, line: line.number });
    let is_it = |other: &SmlFunction| other.name == &*function.name && other.position == declared;
    let blocks = |code: Range<u64>| {
        let next = move |&at: &u64| Some(extent(binary, at)?.end).filter(|&end| at < end && end < code.end);
        std::iter::successors(Some(code.start), next)
    };
    binary.mlton().iter().flat_map(|mlton| mlton.code_of(is_it)).flat_map(blocks).collect()
}

/// One piece for the basic blocks of each of MLton's own functions.
fn joined_by_owner(binary: &Binary, blocks: BTreeMap<u64, Decoded>) -> BTreeMap<u64, Decoded> {
    let mut pieces: BTreeMap<u64, Decoded> = BTreeMap::new();
    for (start, block) in blocks {
        let owner = binary.symbol_at(start).and_then(|it| it.owner).map_or(start, |it| it.addresses.start);
        let piece =
            pieces.entry(owner).or_insert(Decoded { end: 0, is_inlined: true, instructions: Vec::new() });
        piece.end = block.end;
        piece.is_inlined &= block.is_inlined;
        piece.instructions.extend(block.instructions);
    }
    pieces
}

/// The symbols that hold the `sampled` addresses, each with whether `function` is inlined there, by their start.
fn decode(
    binary: &Binary,
    mut sampled: Vec<(u64, bool)>,
    syntax: Syntax,
) -> Result<BTreeMap<u64, Decoded>, String> {
    let mut pieces: BTreeMap<u64, Decoded> = BTreeMap::new();
    // A recursive function can be inlined into its own symbol, so the addresses that it holds are taken first.
    sampled.sort_by_key(|&(_, is_inlined)| !is_inlined);
    while let Some((address, is_inlined)) = sampled.pop() {
        if pieces.range(..=address).next_back().is_some_and(|(_, piece)| address < piece.end) {
            continue;
        }
        let Some(range) = extent(binary, address) else { continue };
        let instructions = binary.instructions(range.clone(), syntax).map_err(|why| format!("it {why}"))?;
        pieces.insert(range.start, Decoded { end: range.end, is_inlined, instructions });
    }
    Ok(pieces)
}

/// Leaves of a host's instructions those that its tables give to `function`, and those that `is_sampled`.
fn keep_inlined(
    binary: &Binary,
    function: &Function,
    host: &mut Decoded,
    is_sampled: impl Fn(Range<u64>) -> bool,
) {
    let starts: Vec<_> = host.instructions.iter().map(|it| it.addresses.start).collect();
    let mut sources = binary.sources_at(&starts).into_iter();
    let mut verdicts: HashMap<&str, bool> = HashMap::default();
    host.instructions.retain(|instruction| {
        let chains = sources.next().into_iter().flat_map(|source| source.provenance.chains);
        let mut names = chains.flatten().filter_map(|frame| frame.function);
        names.any(|name| *verdicts.entry(name).or_insert_with(|| is_name_of(name, function)))
            || is_sampled(instruction.addresses.clone())
    });
}

impl<'s> Lister<'s> {
    /// The pieces of a function, or why there are none.
    pub(super) fn pieces(
        &mut self,
        code: &Code,
        id: FunctionId,
        syntax: Syntax,
        with_lines: bool,
    ) -> Result<Vec<Piece>, String> {
        let (profile, function) = (self.view.profile, &self.view.profile[id]);
        let build = self.build(function.module);
        let binary = build.as_ref().as_ref().map_err(String::clone)?;
        let sampled = code.addresses();
        // Other tools' pprof files have offsets in the file, and never say where a symbol starts.
        let has_offsets = !self.inputs.is_recording
            && function.kind == FunctionKind::Named
            && profile
                .functions
                .iter()
                .all(|it| it.module != function.module || it.traits().address.is_none());
        let in_binary = |address| if has_offsets { binary.address_of(address) } else { Some(address) };
        let sampled: BTreeMap<_, _> = sampled
            .into_iter()
            .filter_map(|(address, is_inlined)| Some((in_binary(address)?, is_inlined)))
            .collect();
        // A profile that kallsyms named has the addresses of a kernel that was moved at boot.
        let needs_proof =
            has_offsets || (!self.inputs.is_recording && profile[function.module].level == Level::Kernel);
        let is_elsewhere = |(&address, &is_inlined): (&u64, &bool)| {
            !is_inlined && !binary.symbol_at(address).is_some_and(|symbol| is_piece_of(&symbol, function))
        };
        let starts = sampled.iter().map(|(&address, &is_inlined)| (address, is_inlined));
        let unsampled = if function.is_sml {
            sml_blocks(binary, function, profile)
        } else {
            let own = starts.clone().filter_map(|(address, is_inlined)| (!is_inlined).then_some(address));
            self.other_pieces(binary, function, own)
        };
        let is_inlined = sampled.values().all(|&is_inlined| is_inlined);
        let starts = starts.chain(unsampled.into_iter().map(|address| (address, is_inlined)));
        let mut decoded = decode(binary, starts.collect(), syntax)?;
        if decoded.is_empty() || (needs_proof && sampled.iter().any(is_elsewhere)) {
            return Err("the profile's addresses are not those of the binary's symbols".into());
        }
        for host in decoded.values_mut().filter(|piece| piece.is_inlined || function.is_sml) {
            keep_inlined(binary, function, host, |bytes| {
                bytes.start < bytes.end && sampled.range(bytes).next().is_some()
            });
        }
        if function.is_sml {
            decoded = joined_by_owner(binary, decoded);
        }

        let all: Vec<_> = decoded.values().flat_map(|piece| &piece.instructions).collect();
        let instruction_at = |address: u64| {
            let index = all.partition_point(|it| it.addresses.start <= address).checked_sub(1)?;
            all[index].addresses.contains(&address).then_some(index)
        };
        let mut costs = code.instruction_costs(|address| instruction_at(in_binary(address)?));
        costs.resize(all.len(), Default::default());
        let mut lines = vec![None; all.len()];
        if with_lines {
            let starts: Vec<_> = all.iter().map(|it| it.addresses.start).collect();
            for (line, source) in lines.iter_mut().zip(binary.sources_at(&starts)) {
                if let [chain] = &source.provenance.chains[..] {
                    *line = chain.first().and_then(|innermost| innermost.position);
                }
            }
        }
        let mut taken = vec![Vec::new(); all.len()];
        for branch in code.branches() {
            instruction_at(branch.from).inspect(|&index| taken[index].push(self.taken(branch)));
        }
        let pointers: HashSet<_> = all.iter().filter_map(|instruction| instruction.pointer).collect();
        let pointees = (!pointers.is_empty()).then(|| binary.pointees(|pointer| pointers.contains(&pointer)));
        let pointees: HashMap<_, _> = pointees.into_iter().flatten().collect();

        let (mut details, mut pieces) = (costs.into_iter().zip(lines).zip(taken), Vec::new());
        for (&start, piece) in &decoded {
            let symbol = self.address_label(binary, start).unwrap_or_else(|| function.label.to_string());
            let mut instructions = Vec::with_capacity(piece.instructions.len());
            for (instruction, ((cost, line), mut taken)) in piece.instructions.iter().zip(details.by_ref()) {
                let address = instruction.addresses.start;
                let pointee = instruction.pointer.and_then(|pointer| pointees.get(&pointer).copied());
                let target = pointee.or(instruction.target.map(Pointee::Address)).and_then(|to| match to {
                    Pointee::Name(raw) => Some(self.symbol_label(raw)),
                    Pointee::Address(to) if to > start && to < piece.end => None,
                    Pointee::Address(to) => self.address_label(binary, to),
                });
                let line = line.filter(|position| position.line > 0);
                let line = line.map(|it| self.instruction_line(function.module, it.path, it.line, address));
                taken.sort_by_key(|taken| Reverse(taken.count));
                let text = instruction.text.clone();
                instructions.push(ListedInstruction {
                    address,
                    text,
                    target,
                    is_direct: instruction.target.is_some(),
                    line,
                    cost,
                    taken,
                });
            }
            pieces.push(Piece { symbol, is_inlined: piece.is_inlined, instructions });
        }
        let heat = |piece: &Piece| piece.instructions.iter().map(|it| it.cost.total).sum::<Weight>();
        pieces.sort_by_cached_key(|piece| Reverse(heat(piece)));
        Ok(pieces)
    }

    fn instruction_line(
        &mut self,
        module: ModuleId,
        path: &str,
        number: u32,
        address: u64,
    ) -> InstructionLine {
        let source = self.source(module, path, number, address);
        let text = source.line(number);
        let is_doubtful = text.is_some() && source.origin.caveat.is_some();
        InstructionLine { path: path.into(), number, text, is_doubtful }
    }

    fn symbol_label(&self, raw: &str) -> String {
        if self.inputs.has_raw_names { raw.into() } else { Name::parse(raw).piece_label().into() }
    }

    /// `symbol` or `symbol+0x10`.
    fn address_label(&self, binary: &Binary, address: u64) -> Option<String> {
        let symbol = binary.symbol_at(address)?;
        Some(with_offset(
            &self.symbol_label(symbol.names[0].text),
            address.saturating_sub(symbol.addresses.start),
        ))
    }

    fn taken(&self, BranchCount { to, count, mispredicted, .. }: BranchCount) -> Taken {
        let profile = self.view.profile;
        let target = with_offset(&profile[profile.host_of(to)].label, profile[to].symbol_offset.into());
        Taken { target, count, mispredicted }
    }
}

fn with_offset(label: &str, offset: u64) -> String {
    if offset == 0 { label.into() } else { format!("{label}+{offset:#x}") }
}
