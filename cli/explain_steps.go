package cli

import (
	"fmt"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// drawSteps writes a program's step diagram, if a path is given.
func drawSteps(path, title string, p *coll.Program) error {
	if err := checkPlot(path, ""); err != nil || path == "" {
		return err
	}
	diagram, err := figures.Steps(figures.Heading{Title: title}, p)
	if err != nil {
		return err
	}
	return writeDrawing(path, diagram)
}

// drawFinding writes the first fault, or else the first warning, if a path is
// given. It only warns where it cannot, so that the exit status stays the verdict.
func (a *app) drawFinding(path string, r verify.Report) {
	if path == "" {
		return
	}
	findings := r.Faults
	if r.OK() {
		findings = r.Warnings
	}
	if len(findings) == 0 {
		fmt.Fprintf(a.stderr, "collsim: %s was not written, as there is no counterexample; "+
			"collsim schedule --plot draws any small call\n", path)
		return
	}
	diagram, err := figures.Counterexample(findings[0])
	if err == nil {
		err = writeDrawing(path, diagram)
	}
	if err != nil {
		fmt.Fprintf(a.stderr, "collsim: %s was not written: %v\n", path, err)
	}
}
