package table_test

import (
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/table"
)

func TestTextAlignsByCharacters(t *testing.T) {
	tab := table.New("name", ">time", "note")
	tab.Add("ring", "1.5 µs", nil)
	tab.Add("knomial", 20, "best")
	const want = `name       time  note
ring     1.5 µs
knomial      20  best
`
	if got := tab.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestCSVQuotesAndHasNoFormulas(t *testing.T) {
	tab := table.New("name", ">time")
	tab.Add(`srg:radix=2,order="x"`, 1.5)
	tab.Add("=1+1.json", nil)
	tab.Add(" @SUM(1)", -2.5)
	tab.Add("a;=b\n+c", "-2+3")
	const want = `name,time
"srg:radix=2,order=""x""",1.5
'=1+1.json,
" '@SUM(1)",-2.5
"a;'=b
'+c",'-2+3
`
	var got strings.Builder
	if err := tab.CSV(&got); err != nil || got.String() != want {
		t.Errorf("got\n%sand the error %v, want\n%s", &got, err, want)
	}
}
