package host

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestFreeMemoryHeedsControlGroups(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		2048: {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"},
		500: {
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "1000\n",
			"sys/fs/cgroup/a/memory.current": "700\n", "sys/fs/cgroup/a/memory.stat": "anon 500\ninactive_file 200\n",
		},
		900: {
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/job\n", "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/job/memory.usage_in_bytes": "100\n",
		},
	} {
		root, tree := t.TempDir(), fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 9 kB\nMemAvailable: 2 kB\n")}}
		for name, text := range files {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		if got := freeMemory(root); got != want {
			t.Errorf("%v: %d bytes are free, want %d", files, got, want)
		}
	}
}
