// Package real runs programs on real bytes: it checks their results, and times them.
//
// [Start] brings up a [Team], and [Team.Run] runs programs on it. With the
// [InProc] transport the ranks are goroutines. With [UCX] each is a process, and
// every one of them runs the caller's code from the start, as under MPI: all must
// make the same calls, all get the same results, and the one for which
// [Team.Leads] is true reports them. Start takes its rank from a launcher such as
// mpirun or srun, or else runs the program again for each rank.
//
// An error that advises on a setting names its field, such as Config.Rendezvous or Call.DType.
//
// libucp and libcuda are loaded when they are first needed. The build tag
// nopurego leaves both out, and gives a static binary. docs/running.md has the details.
package real
