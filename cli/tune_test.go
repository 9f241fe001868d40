package cli_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

// tuneRun runs a command line, which must exit with the given status.
func tuneRun(t *testing.T, status int, command string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	if got := cli.Run(t.Context(), algos.Registry(), strings.Fields(command), &out, &errs); got != status {
		t.Fatalf("%s exits with %d, want %d:\n%s%s", command, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func tuneRefuses(t *testing.T, command, says string) {
	t.Helper()
	if out, errs := tuneRun(t, 2, command); out != "" || !strings.Contains(errs, says) {
		t.Errorf("%s does not say %q:\n%s%s", command, says, out, errs)
	}
}

func TestTuneForms(t *testing.T) {
	const command = "tune allreduce -n 7,8 --sizes 8:1M --model hockney:alpha=1us,beta=1ns "
	for flags, pattern := range map[string]string{
		"":                     `(?s)allreduce on 7 ranks\n *from size.*Cliffs:\n  allreduce at [^\n]*: 7 ranks take.*\nUCC_TL_UCP_TUNE=`,
		"--format ucc":         `^UCC_TL_UCP_TUNE=allreduce:\S+\n(UCC_TL_UCP_\w+=[\w:,=-]+\n)+$`,
		"--format ucc --json":  `"UCC_TL_UCP_TUNE": "allreduce:`,
		"--format ompi":        `\n1 # collectives\n2 4 # allreduce`,
		"--format ompi --json": `"rule_file_version": 3`,
		"--library ompi":       `(?s)^tuning for Open MPI.*ompi_rabenseifner.*does not commute`,
		"--json":               `(?s)"ranges".*"vs_ucc_default".*"variables".*"cliffs"`,
		"--csv":                `^collective,ranks,bytes,algorithm,time_ns,.*\nallreduce,7,8,`,
	} {
		out, _ := tuneRun(t, 0, command+flags)
		if !regexp.MustCompile(pattern).MatchString(out) || strings.Contains(flags, "json") && !json.Valid([]byte(out)) {
			t.Errorf("%s does not match %s:\n%s", flags, pattern, out)
		}
	}
}

func TestTuneMeasures(t *testing.T) {
	out, _ := tuneRun(t, 0, "tune allreduce -n 2 --sizes 8:16K --measure --budget 1ms --json")
	var result struct {
		Measured []struct {
			Finalists []struct {
				Time float64 `json:"measured_ns"`
			}
		}
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil || len(result.Measured) == 0 {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, check := range result.Measured {
		if len(check.Finalists) < 2 || check.Finalists[1].Time <= 0 {
			t.Errorf("%+v", check)
		}
	}
}

func TestTuneBadInput(t *testing.T) {
	for flags, says := range map[string]string{
		"alreduce":                              "allreduce",
		"scan":                                  "cannot be tuned for UCC: choose among allgather",
		"reduce --format ompi":                  "cannot be tuned for Open MPI",
		"--format nccl":                         "ucc",
		"--format ucc --library ompi":           "leave out --library",
		"--format ucc --csv":                    "--csv",
		"-n 1":                                  "2 or more ranks",
		"-n 2:60000":                            "give fewer",
		"allgather -n 100000":                   "too large to tune",
		"--size 0":                              "some above 0",
		"--count 4000000000000000000":           "none above 16G",
		"--size 6":                              "whole number",
		"--min-gain 5":                          "such as 5%",
		"--min-gain inf%":                       "such as 5%",
		"--min-gain 5000%":                      "at most 1000%",
		"-p radix=2":                            "takes no --param",
		"bcast --root 16":                       "root 16",
		"alltoall --inplace":                    "leave out --inplace",
		"--mem cuda":                            "--library ompi",
		"--mem cuda --library ompi":             "machine with GPUs",
		"--machine laptop -n 9":                 "do not fit",
		"--transport ucx":                       "add --measure",
		"--measure --transport ucx -n 2,3":      "one number",
		"bcast -n 200000 --size 8 --memory 16M": "raise --memory",
	} {
		tuneRefuses(t, "tune "+flags, says)
	}
}
