// Package verifytest checks an algorithm from a Go test, with the sweeps of package verify.
package verifytest
