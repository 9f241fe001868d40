package main

import (
	"testing"

	"github.com/collsim/collsim/verify/verifytest"
)

func TestAlgorithms(t *testing.T) {
	verifytest.Check(t, chainReduce)
	verifytest.Check(t, twoChainsBcast)
}
