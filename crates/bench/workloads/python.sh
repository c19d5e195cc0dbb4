# C with inlining and deep stacks. python3 may be a wrapper script, and `scale` needs a single process.
"$@" "$(python3 -c 'import sys; print(sys.executable)')" analyse_sources.py
