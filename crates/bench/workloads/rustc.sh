# Very large Rust and C++ libraries, in many threads and processes.
mkdir src
touch src/lib.rs
cat >Cargo.toml <<'TOML'
[package]
name = "subject"
edition = "2021"

[dependencies]
regex = "=1.11.1"

# Keeps this package out of any workspace above it.
[workspace]
TOML
cargo fetch --quiet
"$@" cargo build --quiet --release --offline --target-dir target
