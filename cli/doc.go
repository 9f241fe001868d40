// Package cli is the collsim command, over a registry that the caller passes.
// A program that adds its own algorithms to the registry gets every command for them.
package cli
