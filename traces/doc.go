// Package traces reads and writes schedules: collsim's own JSON file, GOAL, and
// a listing for people. docs/formats.md describes them.
package traces
