package job

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestPlaces(t *testing.T) {
	const slurm = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 "
	for _, c := range [][2]string{
		{"SLURM_PROCID=0 SLURM_NTASKS=8", " 0 0"}, // a batch script
		{slurm, "srun 1 2"},
		{slurm + "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", "mpirun 3 4"},
		{slurm + "RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=8", "torchrun 5 8"},
		{slurm + "RANK=5", "srun 1 2"},
		{"PMI_RANK=0 PMI_SIZE=3", "mpiexec 0 3"},
		{"RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4", "torchrun has started ranks on several hosts"},
		{slurm + "SLURM_STEP_NUM_NODES=2", "srun has started ranks on several hosts"},
		{"COLLSIM_RANK=2 COLLSIM_SIZE=2", "COLLSIM_RANK=2 is no rank"},
		{"COLLSIM_RANK=first COLLSIM_SIZE=several", "COLLSIM_RANK=first is no rank"},
	} {
		t.Run("", func(t *testing.T) {
			for _, l := range launchers {
				t.Setenv(l.Rank, "")
			}
			for setting := range strings.FieldsSeq(c[0]) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			p, err := FindPlace()
			if err == nil {
				_, _, err = p.Rendezvous("")
			}
			got := fmt.Sprint(p.Launcher, " ", p.Rank, p.Size)
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, c[1]) {
				t.Errorf("%s: got %q, want %q", c[0], got, c[1])
			}
		})
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]Address{
		":4000": "127.0.0.1:4000", "node0:4000": "node0:4000", "[::1]:4000": "[::1]:4000", "/shared/job:17": "", "job": "", "run:a": "",
	} {
		if got, _ := ParseAddress(text); got != want {
			t.Errorf("%s is read as %q, want %q", text, got, want)
		}
	}
}

func TestFilesOfAnEarlierJobDoNoHarm(t *testing.T) {
	folder := Folder{Path: t.TempDir()}
	stale, err := folder.Dial(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(stale, `{"Kind": "hello", "Member": 1, "Members": 2, "Proof": "c3RhbGU="}`)
	member := func(id int) (err error) {
		c := config(id, 2)
		var j *Job
		if id == 0 {
			listener, _ := folder.Listen()
			j, err = Lead(t.Context(), c, listener)
		} else {
			j, err = Follow(t.Context(), c, folder)
		}
		if err != nil {
			return err
		}
		if all, err := Exchange(j, Step{}, []int{10 + id}); fmt.Sprint(all) != "[10 11]" {
			t.Errorf("member %d got %v, %v", id, all, err)
		}
		_, _ = Exchange[int](j, Step{Last: true}, nil)
		return j.Err()
	}
	other := make(chan error)
	go func() { other <- member(1) }()
	if err, theirs := member(0), <-other; err != nil || theirs != nil {
		t.Fatal(err, theirs)
	}
	if left, _ := os.ReadDir(folder.Path); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}
