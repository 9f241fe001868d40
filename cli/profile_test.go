package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

// BenchmarkTypicalWork is what scripts/profile shows the compiler.
func BenchmarkTypicalWork(b *testing.B) {
	const loggp = " --threads 1 --model loggp:L=2500,o=1500,g=1000,G=6,O=0,S=65535"
	script := filepath.Join(b.TempDir(), "ring.star")
	run := func(line string) {
		if status := cli.Run(b.Context(), algos.Registry(), strings.Fields(line), io.Discard, os.Stderr); status != 0 {
			b.Fatalf("%s exits with %d", line, status)
		}
	}
	run("new allreduce -o " + script)
	for b.Loop() {
		for line, times := range map[string]int{
			"sim allreduce ring -p bidir=0 -n 1024 --size 1M --full" + loggp:         10,
			"sim allreduce ring --machine h100 --mem cuda -n 512 --size 64M --full":  2,
			"sim allreduce ring -p bidir=0 --machine a100 -n 512 --size 1M --full":   3,
			"sim allreduce nccl_default --machine h100 --mem cuda -n 64 --size 256M": 3,
			"sim alltoall pairwise -n 512 --size 32K --machine h100 --full":          4,
			"sim alltoall pairwise -n 512 --size 32K --machine ethernet":             1,
			"sim allreduce knomial -p radix=2 -n 65536 --size 8 --full" + loggp:      10,
			"sim bcast knomial -p radix=2 -n 1M --size 8" + loggp:                    8,
			"sim alltoall pairwise -n 1000 --size 8 --full" + loggp:                  4,
			"sim alltoall pairwise -n 2048 --size 64K --machine h100":                2,
			"compare allreduce -n 256":                                               1,
			"compare allreduce ring sra_knomial -n 128 --machine ethernet":           1,
			"verify allreduce -n 1:9":                                                1,
			"verify allreduce ring -n 512 --count 100000":                            1,
			"verify allreduce ring -p bidir=0 -n 1024 --count 100000":                4,
			"verify -n 256 --count 1000 " + script:                                   3,
		} {
			for range times {
				run(line)
			}
		}
	}
}
