package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/collsim/collsim/real/internal/host"
)

// Launch runs this program again for each rank, with the given arguments, and
// leads the job of those processes. Once the job has ended, wait ends them all.
func Launch(ctx context.Context, c Config, ranks int, args []string, stderr io.Writer) (j *Job, wait func(),
	err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot find this program to start its ranks: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for the ranks: %w; bring up the loopback interface", err)
	}
	c.Member = ranks
	c.Members = ranks + 1
	c.Launched = true
	c.Token = rand.Text()
	c.Where = listener.Addr().String()
	if j, err = Lead(ctx, c, netListener{listener}); err != nil {
		return nil, nil, err
	}
	if _, isFile := stderr.(*os.File); !isFile && stderr != nil {
		stderr = &lockedWriter{to: stderr}
	}
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for rank := range ranks {
		cmd := exec.CommandContext(alive, program, args...)
		cmd.Stderr = stderr
		cmd.SysProcAttr = host.DieWithParent()
		cmd.WaitDelay = patience
		cmd.Env = append(os.Environ(), rankVariable+"="+strconv.Itoa(rank), sizeVariable+"="+strconv.Itoa(ranks),
			parentVariable+"="+c.Where, TokenVariable+"="+c.Token)
		running.Go(func() {
			runtime.LockOSThread() // the process dies with the thread that started it
			defer runtime.UnlockOSThread()
			how := "has ended too early"
			if err := cmd.Run(); cmd.Process == nil {
				how = fmt.Sprintf("never started (%v)", err)
			} else if err != nil {
				how = fmt.Sprintf("has died (%v)", err)
			}
			j.hub.post(func() { j.hub.lose(rank, how) })
		})
	}
	return j, func() {
		defer kill()
		defer time.AfterFunc(patience/2, kill).Stop()
		running.Wait()
	}, nil
}

type lockedWriter struct {
	mutex sync.Mutex
	to    io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.to.Write(p)
}
