# Ten million samples, if the kernel keeps up its highest rate on two cores.
"$@" bash -c 'for _ in 1 2; do (while ((SECONDS < 51)); do seq 1000000 | sort -R | gzip >/dev/null; done) & done; wait'
