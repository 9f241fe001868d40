package gallery_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

// faults runs a command line, and returns the faults that it reports.
func faults(t *testing.T, command string) []verify.Finding {
	t.Helper()
	var out, errs bytes.Buffer
	var result struct{ Faults []verify.Finding }
	status := cli.Run(t.Context(), algos.Registry(), append(strings.Fields(command)[1:], "--json"), &out, &errs)
	if err := json.Unmarshal(out.Bytes(), &result); err != nil || status != min(1, len(result.Faults)) {
		t.Fatalf("%s exits with %d: %v\n%s%s", command, status, err, &out, &errs)
	}
	return result.Faults
}

// slips has the first fault of each algorithm: its kind, the smallest call
// that shows it, and parts of its message and its pattern.
var slips = map[string]struct{ kind, smallest, says, pattern string }{
	"remainder": {"wrong-result", "-n 2 --count 1", "dst[0:1] is never written",
		"only where the team size does not divide the count"},
	"total_count": {"out-of-bounds", "-n 2 --count 1", "touches src[1:2], but src has 1 element",
		"every team size from 2"},
	"inplace_alias": {"wrong-result", "-n 2 --count 1 --inplace",
		"share is destroyed by rank 0 step 1: recv dst[0:1]", "only in place"},
	"inplace_second_call": {"wrong-result", "-n 1 --count 1 --inplace", "holds rank 0's input[0:1] of the call before",
		"only in place"},
	"stale_state": {"wrong-result", "-n 2 --count 1", "in the second of two calls in a row",
		"every team size from 2"},
	"avg_last_round": {"wrong-result", "-n 3 --count 1 --op avg", "not divided",
		"with radix=3: team sizes 4-8, 10-16"},
	"bcube": {"wrong-result", "-n 6 --count 1", "lacks the input of ranks 2-5",
		"with radix=2: team sizes 6, 10, 12, 14"},
	"borrowed_scratch": {"out-of-bounds", "-n 2 --count 1", "touches dst[1:2], but dst has 1 element",
		"does not divide the count"},
	"input_modified": {"input-modified", "-n 2 --count 1", "writes src[0:1]", "every team size from 2"},
	"rank_order":     {"rank-order", "-n 2 --count 1", "is r1+r0", "every team size from 2"},
	"fold_order": {"identical", "-n 3 --count 1", "(r0+r2)+r1 on rank 0 but (r1+r0)+r2 on rank 1",
		"every team size from 3"},
	"uninitialized": {"uninitialized", "-n 2 --count 1", "enters at rank 1 step 0: reduce",
		"every team size from 2"},
	"loopback_step": {"wrong-result", "-n 2 --count 1", "lacks rank 1's input[0:1]",
		"only out of place, with loopback=1"},
	"subset_root": {"unmatched", "-n 2 --count 1 --root 1 --active-set 1:1:1", "rank 1 hangs",
		"only with an active set"},
	"skipped_empty": {"unmatched", "-n 2 --count 0", "with tag 0 there are 0 sends and 1 receive",
		"every team size from 2"},
	"segments": {"size-mismatch", "-n 2 --count 11",
		"sends 10 elements, but the matching receive of rank 1 is for 11", "every team size from 2"},
	"send_first": {"deadlock", "-n 2 --count 1", "eager sends would hide it", "every team size from 2"},
	"one_tag":    {"size-mismatch", "-n 2 --count 1", "rank 1 sends 1 element", "team size 2 (of 1-16)"},
	"early_return": {"race", "-n 2 --count 1", "never waited for: rank 0 step 1: send src[1:2]",
		"every team size from 2"},
	"fragment_scratch": {"race", "-n 2 --count 2", "step 1 writes scratch[0:1] and step 5 writes it",
		"every team size from 2"},
	"shared_channel": {"race", "-n 2 --count 1", "give each lane a Channel", "every team size from 2"},
	"int32_count": {"out-of-bounds", "-n 2 --count 536870912", "-2147483648 bytes: did a 32-bit count overflow?",
		"only with 2 GiB or more"},
	"placement_index": {"wrong-result", "-n 3 --count 1 --ppn 2 --placement cyclic",
		"dst[2:3] lacks rank 2's input[0:1] and holds rank 1's", "nodes do not hold consecutive ranks"},
	"short_barrier": {"wrong-result", "-n 3 --count 0", "before rank 1 has entered it",
		"not a power of two, from 3"},
	"radix_one": {"timeout", "-n 2 --count 0", "an endless loop?", "the sweep stopped"},
	"staged_copy_back": {"wrong-result", "-n 2 --count 1", "dst[1:2] is never written",
		"every team size from 2"},
	"staged_decision": {"unmatched", "-n 4 --count 1 --mem cuda --mem-ranks 0", "rank 3",
		"where ranks differ in their memory"},
	"odd_pairs": {"panic", "-n 3 --count 0", "peer 3 is not a rank", "every odd team size from 3"},
}

func TestEachSlipIsFoundAtItsSmallest(t *testing.T) {
	if len(gallery.All()) != len(slips) {
		t.Errorf("the gallery has %d algorithms, and this test %d", len(gallery.All()), len(slips))
	}
	for _, alg := range gallery.All() {
		t.Run(alg.Name, func(t *testing.T) {
			want, command := slips[strings.TrimPrefix(alg.Name, "broken_")], "collsim verify "+alg.String()
			all := faults(t, command)
			if len(all) == 0 {
				t.Fatal("no fault is found")
			}
			if f := all[0]; string(f.Kind) != want.kind || f.Reproduce != command+" "+want.smallest ||
				!strings.Contains(f.Message, want.says) || !strings.Contains(f.Pattern, want.pattern) {
				t.Errorf("got %v\nwant %+v", f, want)
			}
			for _, f := range all {
				f.Pattern = ""
				same := func(again verify.Finding) bool {
					// Of several ranks that never end, either may be named.
					return reflect.DeepEqual(again, f) || f.Kind == verify.Timeout && again.Kind == f.Kind
				}
				if !slices.ContainsFunc(faults(t, f.Reproduce), same) {
					t.Errorf("the command does not reproduce %v", f)
				}
				checkSourceLines(t, f.Message)
			}
		})
	}
}

var operation = regexp.MustCompile(`step \d+: (\w+) .*?, at gallery/(\w+\.go):(\d+)`)

// checkSourceLines wants each operation of a message on the line that it names.
func checkSourceLines(t *testing.T, message string) {
	for _, m := range operation.FindAllStringSubmatch(message, -1) {
		lines := strings.Split(string(testkit.Must(os.ReadFile(m[2]))(t)), "\n")
		if line := lines[testkit.Must(strconv.Atoi(m[3]))(t)-1]; !strings.Contains(strings.ToLower(line), "."+m[1]+"(") {
			t.Errorf("%q points to %q", m[0], line)
		}
	}
}

// Each algorithm has its one slip and no other, so it is right where that does no harm.
func TestEachSlipSparesSomeCalls(t *testing.T) {
	for _, call := range []string{
		"allreduce broken_remainder -n 15 --count 65520", "allreduce broken_inplace_alias -n 4 --count 2",
		"allreduce broken_inplace_second_call -n 4 --count 9 --inplace --repeat=false",
		"allreduce broken_avg_last_round -n 9 --count 1 --op avg -p radix=3",
		"allreduce broken_bcube -n 8 --count 3", "allreduce broken_borrowed_scratch -n 3 --count 6",
		"allreduce broken_fold_order -n 2 --count 3",
		"allgather broken_loopback_step -n 5 --count 2 -p loopback=0", "allgather broken_one_tag -n 3 --count 2",
		"allgather broken_placement_index -n 8 --count 1 --ppn 4",
		"bcast broken_subset_root -n 4 --count 1 --root 3", "bcast broken_segments -n 3 --count 100 -p segsize=40",
		"alltoallv broken_skipped_empty --counts 0,1,2,0",
		"gather broken_int32_count -n 3 --size 1G", "barrier broken_short_barrier -n 8 --count 0",
		"barrier broken_odd_pairs -n 6 --count 0",
		"bcast broken_staged_decision -n 7 --count 2 --mem cuda",
		"allgather broken_staged_copy_back -n 1 --count 2 --mem cuda",
		"fanout broken_radix_one -n 9 --count 0 -p radix=3",
	} {
		if all := faults(t, "collsim verify "+call); len(all) > 0 {
			t.Errorf("%s: %v", call, all)
		}
	}
}

// These are the calls of the public reports, or those derived from them.
func TestReportedCalls(t *testing.T) {
	for call, says := range map[string]string{
		"allreduce broken_remainder -n 15 --count 123567":                             "dst[123555:123567] is never written",
		"allreduce broken_inplace_alias -n 4 --count 2 --inplace":                     "twice",
		"allreduce broken_avg_last_round -n 15 --count 1 --op avg":                    "avg divides each by 15",
		"gather broken_int32_count -n 4 --size 1G":                                    "32-bit count overflow",
		"gather broken_int32_count -n 2048 --size 2M":                                 "32-bit count overflow",
		"allgather broken_placement_index -n 8 --count 1 --placement 0,1,1,1,1,1,1,0": "3 more wrong ranges",
		"allgather broken_one_tag -n 2 --count 2":                                     "which matches rank 0 step 2: send",
		"alltoallv broken_skipped_empty --counts 1,0,1,1":                             "on a message that rank 0 never sends",
	} {
		if all := faults(t, "collsim verify "+call); len(all) != 1 || !strings.Contains(all[0].Message, says) {
			t.Errorf("%s: got %v, want %q", call, all, says)
		}
	}
}
