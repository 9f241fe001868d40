package calib

import (
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
)

var tuned = func() map[string]float64 {
	m := map[string]float64{}
	for _, kv := range strings.Fields(os.Getenv("K")) {
		k, v, _ := strings.Cut(kv, "=")
		m[k], _ = strconv.ParseFloat(v, 64)
	}
	return m
}()

func tune(name string, v float64) float64 {
	if x, ok := tuned[name]; ok {
		return x
	}
	return v
}

func prof() func() {
	if tune("prof", 0) == 0 {
		return func() {}
	}
	f, _ := os.Create("/tmp/lead/cpu.prof")
	pprof.StartCPUProfile(f)
	return pprof.StopCPUProfile
}
