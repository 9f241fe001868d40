package remark_test

import (
	"errors"
	"io"
	"testing"

	"github.com/collsim/collsim/internal/base/remark"
)

func TestOptionsTakeTheCallersNames(t *testing.T) {
	const unit = remark.Option("the unit")
	r := remark.New("%s: %v", "the unit", remark.New("%v; give %v", io.EOF, unit))
	if got := r.Error(); got != "the unit: EOF; give the unit" {
		t.Errorf("in its own words it is %q", got)
	}
	if got := (remark.Names{unit: "-u"}).Text(r); got != "the unit: EOF; give -u" {
		t.Errorf("with a name it is %q", got)
	}
	if !errors.Is(r, io.EOF) {
		t.Error("the cause is lost")
	}
}
