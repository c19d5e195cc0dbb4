# Go's formatter on Go's own sources. Distributions strip theirs, so it is built here.
GOCACHE=$PWD/cache go build -o gofmt cmd/gofmt
"$@" bash -ec 'while ((SECONDS < 6)); do ./gofmt -l "$(go env GOROOT)"/src/{net,runtime,math}/ >/dev/null 2>&1 || true; done'
