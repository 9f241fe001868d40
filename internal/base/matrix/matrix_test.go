package matrix_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/matrix"
)

func read(text string) string {
	rows, err := matrix.Read(strings.NewReader(text), "m")
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(rows)
}

func TestFormsOfOneMatrix(t *testing.T) {
	for _, text := range []string{
		"0,100\n2048,3",
		"\xef\xbb\xbfsep=;\r\n0;100,0;\r\n;;\r\n2048;3;\r\n",
		"0\t100\r2K\t3\r",
		"# counts\n0.000000000000000000e+00 1.000000000000000000e+02\n2.048000000000000000e+03 3.000000000000000000e+00\n",
		"0.000 100.000\n2048.000 3.000",
		"Counts of 2 ranks\n\nto 0,to 1\n\"0\",\"100\"\n\"2,048\",\"3\"\n",
		"Run 3\n0 100\n2048 3",
		",0,1\n0,0,100\n1,2048,3\n",
		"from,0,1\nrank 0,0,100\nrank 1,2048,3\n",
		",0,100\n,2048,3\n",
		"[[0, 100],\n [2048, 3]]\n",
	} {
		if got := read(text); got != "[[0 100] [2048 3]]" {
			t.Errorf("%q reads as %s", text, got)
		}
	}
	if got := read("rank,count\n0,5\n1,6\n2,7\n"); got != "[[5] [6] [7]]" {
		t.Errorf("a numbered column reads as %s", got)
	}
}

func TestDoubtsAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"title\n":           "no numbers",
		"1\n#REF!\n3":       "m:2: a cell holds",
		"1,,3":              "m:1: a cell is empty",
		"1,2\n3,4.5":        `m:2: "4.5" is not a whole number`,
		"1,2\n-3,4":         "negative",
		"1O\n2":             "m:1:",
		"nan\n2":            "m:1:",
		"1,2\ntotal,3":      `m:2: "total" is not a number`,
		"512\n1,024":        "separators of thousands",
		"512;1.000":         "decimals or a separator",
		"\x93NUMPY\x01\x00": "no text",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%q reads as %s, want %s", text, got, want)
		}
	}
}
