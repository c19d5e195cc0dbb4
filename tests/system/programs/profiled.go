// Writes a CPU profile, in which time goes 3:1 to heavy and light, and a heap profile, in which hoard keeps 8 MiB.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte
var sink int

func spin(turns int) {
	for turn := 0; turn < turns; turn++ {
		sink = sink*31 + turn
	}
}

//go:noinline
func heavy() { spin(150_000_000) }

//go:noinline
func light() { spin(50_000_000) }

//go:noinline
func hoard() { kept = append(kept, make([]byte, 8<<20)) }

func main() {
	runtime.MemProfileRate = 1
	cpu, _ := os.Create("cpu.pb.gz")
	pprof.StartCPUProfile(cpu)
	heavy()
	light()
	pprof.StopCPUProfile()
	hoard()
	runtime.GC()
	heap, _ := os.Create("heap.pb.gz")
	pprof.WriteHeapProfile(heap)
}
