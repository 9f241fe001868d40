package job

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/launcher"
	"github.com/collsim/collsim/internal/testkit"
)

// placeIn returns the place in an environment that has no other launcher's variables.
func placeIn(t *testing.T, settings string) (Place, error) {
	for _, l := range slices.Concat(settable, launcher.All) {
		sign, _, _ := strings.Cut(l.Sign, "=")
		names := []string{l.Rank, l.Size, l.SizeHere, l.Hosts, sign, "SLURM_PTY_PORT"}
		for _, name := range append(names, l.Job...) {
			if name != "" {
				t.Setenv(name, "")
			}
		}
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return FindPlace()
}

func TestPlaces(t *testing.T) {
	const (
		slurm  = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 SLURM_STEP_ID=0 "
		shell  = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=0 SLURM_PTY_PORT=4000 "
		mpirun = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 "
	)
	for _, c := range [][2]string{
		{"SLURM_PROCID=0 SLURM_NTASKS=8", " 0 0"}, // a batch script
		{slurm, "srun 1 2"},
		{slurm + mpirun, "mpirun 3 4"},
		{slurm + "RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=8", "torchrun 5 8"},
		{slurm + "RANK=0 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a", "torchrun 0 2"},
		{slurm + "RANK=0 WORLD_SIZE=2", "srun 1 2 RANK and WORLD_SIZE are ignored"},
		{slurm + "RANK=5", "srun 1 2"},
		{mpirun + "RANK=0 WORLD_SIZE=1", "mpirun 3 4 RANK and WORLD_SIZE are ignored"},
		{mpirun + "RANK=0 WORLD_SIZE=8", "mpirun 3 4 RANK and WORLD_SIZE are ignored"},
		{mpirun + "COLLSIM_RANK=0 COLLSIM_SIZE=1", "mpirun 3 4 COLLSIM_RANK and COLLSIM_SIZE are ignored"},
		{mpirun + "COLLSIM_RANK=1 COLLSIM_SIZE=2", "the environment 1 2"},
		{shell, " 0 0 SLURM_PROCID and SLURM_STEP_NUM_TASKS are ignored"},
		{shell + "PMI_RANK=0 PMI_SIZE=1", " 0 0 PMI_RANK and PMI_SIZE are ignored"},
		{shell + mpirun, "mpirun 3 4"},
		{"PMI_RANK=0 PMI_SIZE=3", "mpiexec 0 3"},
		{slurm + "PMI_RANK=1 PMI_SIZE=2", "srun 1 2"},
		{slurm + "PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.7.0", "srun 1 2"},
		{slurm + "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALNRANKS=3", "mpiexec 2 3"},
		{slurm + "PMI_RANK=2 PMI_SIZE=3 FLUX_JOB_ID=f1 FLUX_JOB_NNODES=1", "flux 2 3"},
		{slurm + "PMIX_RANK=3 PMIX_NAMESPACE=prterun-node0-77@1", "prterun 3 0"},
		{"PMI_ID=3 PMI_PORT=node0:4000 MPI_LOCALNRANKS=4", "mpiexec 3 0"},
		{"PALS_RANKID=3 PMIX_RANK=3", "PALS 3 0"},
		{"PALS_RANKID=4", "PALS has started more ranks than the call's 4"},
		{"PALS_RANKID=0 PALS_LOCAL_SIZE=8", "PALS has started more ranks than the call's 4"},
		{"PALS_RANKID=0 PALS_LOCAL_SIZE=2", "PALS has started ranks on several hosts"},
		{"PMI_RANK=2 PMI_SIZE=3 FLUX_JOB_ID=f1 FLUX_JOB_NNODES=2", "flux has started ranks on several hosts"},
		{"RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4", "torchrun has started ranks on several hosts"},
		{slurm + "SLURM_STEP_NUM_NODES=2", "srun has started ranks on several hosts"},
		{"COLLSIM_RANK=2 COLLSIM_SIZE=2", "COLLSIM_RANK=2 is no rank"},
		{"COLLSIM_RANK=first COLLSIM_SIZE=several", "COLLSIM_RANK=first is no rank"},
	} {
		p, err := placeIn(t, c[0])
		name, ranks := "", cmp.Or(p.Size, 4)
		if p.Launcher != nil {
			name = p.Launcher.Name
			_, _, err = p.Rendezvous("", ranks)
			err = cmp.Or(p.Seat(ranks), err)
		}
		got := fmt.Sprint(name, " ", p.Rank, p.Size, " ", p.Ignored)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c[1]) {
			t.Errorf("%s: got %q, want %q", c[0], got, c[1])
		}
	}
}

func TestJobsInOneFolderStayApart(t *testing.T) {
	for _, job := range []string{
		"SLURM_JOB_ID=7 SLURM_STEP_ID=", "SLURM_STEP_ID=0 SLURM_JOB_ID=", "FLUX_JOB_ID=", "COLLSIM_JOB=",
		"PALS_RANKID=0 PALS_APID=", "MPI_LOCALNRANKS=1 PBS_JOBID=",
	} {
		t.Run(job, func(t *testing.T) {
			meet := func(rank, id string) Rendezvous {
				p := testkit.Must(placeIn(t, "PMI_SIZE=2 PMI_RANK="+rank+" "+job+id))(t)
				where, _, err := p.Rendezvous("shared", 2)
				return testkit.Must(where, err)(t)
			}
			if first := meet("0", "1"); first != meet("1", "1") || first == meet("1", "2") {
				t.Errorf("%#v is not the rendezvous of one job", first)
			}
		})
	}
}

func TestAFailedWriteIsToldToItsOwnSide(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	folder := Folder{Path: t.TempDir()}
	out := filepath.Join(folder.Path, "out")
	if err := os.Symlink("/dev/full", out); err != nil {
		t.Fatal(err)
	}
	conn := folder.connect(filepath.Join(folder.Path, "in"), out)
	_, _ = conn.Write([]byte("hello"))
	if _, err := conn.Read(make([]byte, 1)); !strings.Contains(err.Error(), "no space left") {
		t.Errorf("got %v", err)
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]Address{
		":4000": "127.0.0.1:4000", "node0:4000": "node0:4000", "[::1]:4000": "[::1]:4000", "/shared/job:17": "", "job": "",
		"run:a": "",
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
