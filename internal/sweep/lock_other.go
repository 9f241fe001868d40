//go:build !linux && !darwin

package sweep

import "os"

func inUse(*os.File) bool { return false }
