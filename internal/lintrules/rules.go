//go:build ruleguard

// Package lintrules has the linter's rules that keep one effect in each statement.
package lintrules

import "github.com/quasilyte/go-ruleguard/dsl"

func fusedStatements(m dsl.Matcher) {
	const hidden = "this statement hides a side effect: put it on a line of its own"
	m.Match(`if $x = $_; $condition { $*_ }`, `if $x = $_; $condition { $*_ } else { $*_ }`,
		`if $x = $_; $condition { $*_ } else if $*_ { $*_ }`).
		Where(!m["condition"].Contains(`$x`)).
		Report(hidden)
	m.Match(`if $first; $_ { $*_ }`, `if $first; $_ { $*_ } else { $*_ }`,
		`switch $first; { $*_ }`, `switch $first; $_ { $*_ }`).
		Where(m["first"].Node.Is("ExprStmt") || m["first"].Node.Is("IncDecStmt") ||
			m["first"].Text.Matches(`^[^=]*[-+*/|&]= `)).
		Report(hidden)
	m.Match(`if $_, $_ = $_, $_; $_ { $*_ }`).
		Report(hidden)
	m.Match(`$*_ = $_, $_, $_, $*_`, `$*_ := $_, $_, $_, $*_`).
		Report("this statement assigns three values or more: give each a line")
}
