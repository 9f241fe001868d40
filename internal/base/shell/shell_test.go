package shell_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/testkit"
)

var awkward = []string{
	"plain.star", "radix=4", "", "a b", "$(touch x)", "`id`", "it's", "it's !!", "!!", "a\nb", "\x1b[2J", "~", "*",
	"{a,b}", "é", `a\b`, "#",
}

func TestAShellReadsEachWordBack(t *testing.T) {
	line := shell.Join(awkward...)
	if strings.ContainsAny(line, "\n\x1b") {
		t.Errorf("the line has raw control characters: %q", line)
	}
	if got := testkit.Must(shell.Split(line))(t); !slices.Equal(got, awkward) {
		t.Errorf("Split gives %q", got)
	}
	testkit.NeedProgram(t, "bash", "install bash")
	out := testkit.Must(exec.Command("bash", "-c", `printf '%s\0' `+line).Output())(t)
	if want := strings.Join(awkward, "\x00") + "\x00"; string(out) != want {
		t.Errorf("bash reads %q from %s", out, line)
	}
}

func TestPlainWordsStayAsTheyAre(t *testing.T) {
	if got := shell.Join("-p", "radix=4", "a/b.star:k=1,j=2") + " " +
		shell.Path("-x.star"); got != "-p radix=4 a/b.star:k=1,j=2 ./-x.star" {
		t.Error(got)
	}
}

func TestSplitRunsNothing(t *testing.T) {
	for _, line := range []string{"a $(echo b)", "a $HOME", "a 'b"} {
		if words, err := shell.Split(line); err == nil {
			t.Errorf("%s gives %q", line, words)
		}
	}
}
