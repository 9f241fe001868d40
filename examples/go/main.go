// Command example is collsim with two algorithms added. docs/writing-algorithms.md explains it.
package main

import (
	"log"
	"os"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

func main() {
	registry := algos.Registry()
	if err := registry.Add(chainReduce, twoChainsBcast); err != nil {
		log.Fatal(err)
	}
	os.Exit(cli.Main(registry))
}
