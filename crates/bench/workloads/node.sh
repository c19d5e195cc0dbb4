# Very many frame-pointer stacks through JIT code. The names are in /tmp/perf-PID.map: record again if it is gone.
"$@" node --perf-basic-prof walk_trees.js
