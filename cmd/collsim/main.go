// Command collsim simulates and verifies collective algorithms.
package main

import (
	"os"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

func main() { os.Exit(cli.Main(algos.Registry())) }
