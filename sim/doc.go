// Package sim predicts how long a program takes on a model.
//
// [Run] is a deterministic discrete-event simulation that consumes operations
// as the algorithms produce them, so its memory follows the ranks and the
// messages in flight. [Cost] derives textbook coefficients with it.
// It reads all costs, ports and routes from a machine's fabric, and goes through
// time in epochs, which are so short that no message arrives in the one in which
// it was sent. docs/models.md has the rules, and docs/architecture.md the engine's design.
package sim
