// Package model describes the machines on which package sim predicts time.
// docs/models.md has the exact rules of each.
package model
