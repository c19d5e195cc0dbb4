# A release build with full debug info of a real Rust program: deep inlining and generics.
CARGO_PROFILE_RELEASE_DEBUG=true CARGO_PROFILE_RELEASE_STRIP=false \
  cargo install --quiet --locked ripgrep@14.1.1 --root . --target-dir target
"$@" bash -ec 'while ((SECONDS < 7)); do bin/rg -j2 --count "\b\w+_[a-z]{2,4}\s*\(" /usr/include; done'
