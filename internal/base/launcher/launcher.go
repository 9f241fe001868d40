// Package launcher knows the environment variables in which mpirun and its kin tell a process its place.
package launcher

// A Launcher names its variables. All but Rank and Size may be empty.
type Launcher struct {
	Name, Rank, Size string
	// SizeHere counts the ranks on this host, and Hosts the hosts.
	SizeHere, Hosts string
	// Job has those that tell one job from another.
	Job []string
}

// The launchers. Slurm's size is that of the step: SLURM_NTASKS is set in a plain batch script too.
var (
	TorchRun = Launcher{Name: "torchrun", Rank: "RANK", Size: "WORLD_SIZE", SizeHere: "LOCAL_WORLD_SIZE", Job: []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}}
	MPIRun   = Launcher{Name: "mpirun", Rank: "OMPI_COMM_WORLD_RANK", Size: "OMPI_COMM_WORLD_SIZE", SizeHere: "OMPI_COMM_WORLD_LOCAL_SIZE", Job: []string{"PMIX_NAMESPACE"}}
	MPIExec  = Launcher{Name: "mpiexec", Rank: "PMI_RANK", Size: "PMI_SIZE", SizeHere: "MPI_LOCALNRANKS", Hosts: "SLURM_STEP_NUM_NODES"}
	SRun     = Launcher{Name: "srun", Rank: "SLURM_PROCID", Size: "SLURM_STEP_NUM_TASKS", Hosts: "SLURM_STEP_NUM_NODES", Job: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}}
)
