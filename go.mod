module github.com/collsim/collsim

go 1.26.0

require (
	github.com/agnivade/levenshtein v1.2.2
	github.com/leanovate/gopter v0.2.11
	golang.org/x/sync v0.25.0
	golang.org/x/text v0.45.0
)
