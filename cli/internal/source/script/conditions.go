package script

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/collsim/collsim/internal/stream/probe"
)

// A sweep runs a second copy of a script, whose conditions report their
// outcomes. That leads it to each threshold, however narrow the branch.

// The functions that the copy calls, under names that no script can spell.
const (
	testName    = "if"
	compareName = "<"
)

// instrument rewrites a file so that it reports, and adds what it finds there to source.
func instrument(file *syntax.File, source *probe.Source) {
	w := rewriter{source: source, file: file.Path}
	var conditions []func()
	syntax.Walk(file, func(n syntax.Node) bool {
		if value, ok := constant(n); ok {
			source.Numbers = append(source.Numbers, value)
		}
		if change := w.change(n); change != nil {
			conditions = append(conditions, change)
		}
		return true
	})
	for _, change := range conditions { // not during the walk, which would meet its own work
		change()
	}
	slices.Sort(source.Numbers)
	source.Numbers = slices.Compact(source.Numbers)
}

type rewriter struct {
	source *probe.Source
	file   string
}

// change returns what makes a node report, or nil if it is no condition.
func (w *rewriter) change(n syntax.Node) func() {
	switch n := n.(type) {
	case *syntax.IfStmt:
		branches := probe.Condition{Then: firstLine(n.True), Else: firstLine(n.False)}
		return func() { w.wrap(&n.Cond, testName, branches) }
	case *syntax.CondExpr:
		return func() { w.wrap(&n.Cond, testName, probe.Condition{}) }
	case *syntax.IfClause:
		return func() { w.wrap(&n.Cond, testName, probe.Condition{}) }
	case *syntax.BinaryExpr:
		switch n.Op {
		case syntax.AND, syntax.OR:
			return func() {
				w.wrap(&n.X, testName, probe.Condition{})
				w.wrap(&n.Y, testName, probe.Condition{})
			}
		case syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.EQL, syntax.NEQ:
			return func() { w.comparison(n) }
		}
	}
	return nil
}

// wrap turns an expression e into name(number, e), with the number of a new condition.
func (w *rewriter) wrap(e *syntax.Expr, name string, c probe.Condition, more ...syntax.Expr) {
	start, end := (*e).Span()
	args := append([]syntax.Expr{literal(start, len(w.source.Conditions)), *e}, more...)
	*e = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: start, Name: name}, Lparen: start, Args: args, Rparen: end}
	c.File = w.file
	w.source.Conditions = append(w.source.Conditions, c)
}

// comparison turns x < y into compare(number, x, y, <) == 1, which keeps the node in its place.
func (w *rewriter) comparison(e *syntax.BinaryExpr) {
	w.wrap(&e.X, compareName, probe.Condition{}, e.Y, literal(e.OpPos, int(e.Op)))
	e.Op = syntax.EQL
	e.Y = literal(e.OpPos, 1)
}

func literal(at syntax.Position, n int) *syntax.Literal {
	return &syntax.Literal{Token: syntax.INT, TokenPos: at, Value: int64(n)}
}

// firstLine returns where a branch starts, or 0 if it is empty, only fails, or is another condition.
func firstLine(branch []syntax.Stmt) int {
	if len(branch) == 0 {
		return 0
	}
	switch s := branch[0].(type) {
	case *syntax.ExprStmt:
		if call, ok := s.X.(*syntax.CallExpr); ok {
			if name, ok := call.Fn.(*syntax.Ident); ok && name.Name == "fail" {
				return 0
			}
		}
	case *syntax.BranchStmt:
		if s.Token == syntax.PASS {
			return 0
		}
	}
	start, _ := branch[0].Span()
	return int(start.Line)
}

// constant returns the value of a number that is written out, such as 48 * 1024.
func constant(n syntax.Node) (int, bool) {
	const most = 1 << 40
	switch n := n.(type) {
	case *syntax.Literal:
		value, ok := n.Value.(int64)
		return int(value), ok && value <= most
	case *syntax.ParenExpr:
		return constant(n.X)
	case *syntax.BinaryExpr:
		y, ok := constant(n.Y)
		if !ok {
			return 0, false
		}
		switch x, ok := constant(n.X); {
		case ok && n.Op == syntax.STAR && y > 0 && x <= most/y:
			return x * y, true
		case ok && n.Op == syntax.LTLT && x <= most>>y:
			return x << y, true
		case ok && n.Op == syntax.PLUS && x+y <= most:
			return x + y, true
		}
	}
	return 0, false
}

// These two are called for every condition, so they do without the conveniences of define.
var reporters = starlark.StringDict{
	testName:    starlark.NewBuiltin(testName, reportTest),
	compareName: starlark.NewBuiltin(compareName, reportComparison),
}

func reportTest(t *starlark.Thread, _ *starlark.Builtin, in starlark.Tuple, _ []starlark.Tuple) (starlark.Value,
	error) {
	report(t, in[0], truth(bool(in[1].Truth())))
	return in[1], nil
}

func reportComparison(t *starlark.Thread, _ *starlark.Builtin, in starlark.Tuple, _ []starlark.Tuple) (starlark.Value,
	error) {
	op, _ := starlark.AsInt32(in[3])
	holds, err := starlark.Compare(syntax.Token(op), in[1], in[2])
	outcome := truth(holds)
	x, first := in[1].(starlark.Int)
	y, second := in[2].(starlark.Int)
	if first && second {
		order, _ := x.Cmp(y, 0)
		outcome |= probe.Less << (order + 1)
		reportNumber(t, y, probe.Less<<(order+1))
	}
	report(t, in[0], outcome)
	if holds {
		return starlark.MakeInt(1), err
	}
	return starlark.MakeInt(0), err
}

func truth(holds bool) probe.Outcome {
	if holds {
		return probe.True
	}
	return probe.False
}

func report(t *starlark.Thread, condition starlark.Value, outcome probe.Outcome) {
	// There is no log at the top level, and of several scripts in a hierarchy it follows the first.
	r := t.Local(threadKey).(*thread).run
	if log := r.log; log != nil && log.Source == r.script.conditions {
		i, _ := starlark.AsInt32(condition)
		log.Outcomes[i] |= outcome
	}
}

// reportNumber notes how a value compares with the number on its right, if the script writes that out.
func reportNumber(t *starlark.Thread, number starlark.Int, outcome probe.Outcome) {
	const least = 9 // smaller ones are mostly ranks and steps
	n, _ := number.Int64()
	if log := t.Local(threadKey).(*thread).run.log; log != nil && n >= least {
		if i, named := slices.BinarySearch(log.Source.Numbers, int(n)); named {
			log.Outcomes[len(log.Source.Conditions)+i] |= outcome
		}
	}
}
