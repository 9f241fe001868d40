package units_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/units"
)

// check parses each text. A wanted value that starts with ! is part of the error.
func check[T any](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if part, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) ||
			!fails && (err != nil || fmt.Sprint(got) != want) {
			t.Errorf("%q gives %.60v and the error %v, want %s", text, fmt.Sprint(got), err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	check(t, units.ParseSize, map[string]string{
		"0": "0", " 8 ": "8", "8B": "8", "64k": "65536", "64 KB": "65536", "1MiB": "1048576", "1.5G": "1610612736",
		"5e9":                 "5000000000",
		"9223372036854775807": "9223372036854775807", "9223372036854775808": "!too large", "8192P": "!too large",
		"": "!not a number", "K": "!not a number", "-1": "!negative", "1.5": "!not a whole number",
		"4X": "!unknown unit", "4KM": "!unknown unit", "4iB": "!unknown unit", "0x10": "!unknown unit",
	})
}

func TestParseTime(t *testing.T) {
	check(t, units.ParseTime, map[string]string{
		"2": "2000", "2.5ps": "2.5", "0.082ns": "82", "0.082ns/B": "82", "0.3 us": "300000", "0.3µs": "300000",
		"1ms": "1e+09", "2s": "2e+12",
		"fast": "!not a time", "1h": "!unknown unit", "-1ns": "!negative",
	})
}

func TestExactTimeReadsBack(t *testing.T) {
	for _, ps := range []float64{0, 0.1, 2.5, 82, 82.3, 1000, 999999, 1e6, 1234567.5, 1e18} {
		if got, err := units.ParseTime(units.ExactTime(ps)); err != nil || got != ps {
			t.Errorf("%v ps is printed as %s, which reads as %v, %v", ps, units.ExactTime(ps), got, err)
		}
	}
}

func TestParseList(t *testing.T) {
	check(t, func(s string) ([]int, error) { return units.ParseList(s, false) }, map[string]string{
		"7,3,7": "[3 7]", "2:5": "[2 3 4 5]", "1:10:4,2": "[1 2 5 9]", "2:20:x3": "[2 6 18]", "4:4": "[4]", "0:0:x2": "[0]",
		"4096P:9223372036854775807:x2":              "[4611686018427387904]",
		"9223372036854775806:9223372036854775807:5": "[9223372036854775806]",
		"5:2": "!write 2:5", "1:4:0": "!never advances", "1:4:x1": "!never advances", "1:2:3:4": "!not a range",
		"1,": "!not a number", "1:1T": "!more than 65536 values",
	})
	check(t, func(s string) ([]int, error) { return units.ParseList(s, true) }, map[string]string{
		"256:1K": "[256 512 1024]", "0:5": "[0 1 2 4]", "8:24:8": "[8 16 24]",
	})
	check(t, units.ParseInts, map[string]string{"3,0,3,1K": "[3 0 3 1024]", "1:2": "!unknown unit"})
}

func TestPrinting(t *testing.T) {
	for _, c := range [][2]string{
		{units.Size(0), "0 B"}, {units.Size(1536), "1536 B"}, {units.Size(3 << 20), "3 MiB"},
		{units.Size(1 << 50), "1024 TiB"},
		{units.Volume(1000), "1000 B"}, {units.Volume(1536), "1.50 KiB"}, {units.Volume(1 << 30), "1 GiB"},
		{units.Count(812), "812"}, {units.Count(33_546_240), "33.5 million"}, {units.Count(2e9), "2 billion"},
		{units.Time(0), "0 ns"}, {units.Time(1500), "1.500 ns"}, {units.Time(12_345_678), "12.35 µs"},
		{units.Time(2e15), "2000 s"},
		{units.ExactTime(82), "0.082ns"}, {units.ExactTime(1.2e6), "1.2us"},
		{units.Rate(12.19e9), "12.2 GB/s"}, {units.Ints([]int{1, 0, 1}), "1,0,1"},
		{units.Runs([]int{1, 2, 3, 4, 7, 8, 10}, 9), "1-4, 7, 8, 10"},
		{units.Runs([]int{1, 2, 3, 5, 7, 9}, 2), "1-3, 5, and 2 more"},
		{units.Plural(1, "rank"), "1 rank"}, {units.Plural(0, "rank"), "0 ranks"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestParseFraction(t *testing.T) {
	for text, want := range map[string]float64{"0": 0, "0.05": 0.05, "5%": 0.05, "250 %": 2.5, "": -1, "%": -1, "-1%": -1,
		"nan": -1, "inf%": -1, "5%%": -1} {
		if got, ok := units.ParseFraction(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q gives %v, %v", text, got, ok)
		}
	}
}
