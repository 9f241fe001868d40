//go:build !linux

package hugepage

import "errors"

const canMap = false

func advise([]byte)                 {}
func mapMemory(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func unmapMemory([]byte)            {}
