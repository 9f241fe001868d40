package host

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Identity is the same for all processes under one kernel.
func Identity() string {
	if id := read("/proc/sys/kernel/random/boot_id"); id != "" {
		return id
	}
	name, _ := os.Hostname()
	return name
}

// Ancestor returns the ID of the nearest ancestor of this process that is not to be skipped,
// given the environment and the arguments with which it was started.
func Ancestor(skip func(environment, args []string) bool) int {
	for id := os.Getppid(); ; {
		folder := "/proc/" + strconv.Itoa(id)
		parent, _ := field(read(folder+"/status"), "PPid:")
		list := func(file string) []string { return strings.Split(read(folder+file), "\x00") }
		if parent == 0 || !skip(list("/environ"), list("/cmdline")) {
			return id
		}
		id = int(parent)
	}
}

func read(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}

// field returns the number that follows a word at the start of a line.
func field(text, word string) (int64, bool) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == word {
			n, err := strconv.ParseInt(words[1], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// FreeMemory returns how many bytes can be had without swapping, within the
// limits of the process's control groups.
func FreeMemory() int64 { return freeMemory("/") }

func freeMemory(root string) int64 {
	free := int64(math.MaxInt64)
	if kib, ok := field(read(path.Join(root, "proc/meminfo")), "MemAvailable:"); ok {
		free = kib << 10
	}
	for line := range strings.Lines(read(path.Join(root, "proc/self/cgroup"))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		top := "sys/fs/cgroup"
		limitFile := "memory.max"
		usedFile := "memory.current"
		cacheWord := "inactive_file"
		if len(parts) == 3 && parts[1] == "memory" { // version 1
			top += "/memory"
			limitFile = "memory.limit_in_bytes"
			usedFile = "memory.usage_in_bytes"
			cacheWord = "total_inactive_file"
		} else if len(parts) < 3 || parts[1] != "" {
			continue
		}
		for group, above := path.Join("/", parts[2]), ""; group != above; group, above = path.Dir(group), group {
			dir := path.Join(root, top, group)
			if limit, err := strconv.ParseInt(read(path.Join(dir, limitFile)), 10, 64); err == nil {
				used, _ := strconv.ParseInt(read(path.Join(dir, usedFile)), 10, 64)
				cache, _ := field(read(path.Join(dir, "memory.stat")), cacheWord)
				free = min(free, max(0, limit-max(0, used-cache)))
			}
		}
	}
	return free
}

// Discard gives back the pages of what hugepage.Map returned, and keeps their addresses taken.
func Discard(b []byte) { _ = unix.Madvise(b, unix.MADV_DONTNEED) }

// Cores returns the processors that the calling thread may use.
func Cores() []int {
	var set unix.CPUSet
	var cores []int
	if unix.SchedGetaffinity(0, &set) == nil {
		for core := 0; len(cores) < set.Count(); core++ {
			if set.IsSet(core) {
				cores = append(cores, core)
			}
		}
	}
	return cores
}

// Pin keeps the calling thread on one processor, if the system lets it.
func Pin(core int) {
	var set unix.CPUSet
	set.Set(core)
	_ = unix.SchedSetaffinity(0, &set)
}

// AwaitReadable waits for a descriptor. It may return early, as on a signal.
func AwaitReadable(fd int, most time.Duration) {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds[:], int(most.Milliseconds()))
}

// DieWithParent returns the attributes of a process that is killed when the thread that started it ends.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Private reports whether a file is this user's, and closed to all others.
func Private(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm()&0o077 == 0
}
