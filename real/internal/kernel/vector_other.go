//go:build !amd64

package kernel

import "github.com/collsim/collsim/coll"

func widest() int { return 0 }

func vectorised(_ int, _ coll.DType, _ coll.Operator, portable Func) Func { return portable }

func divideVectors(int, coll.DType, []byte, int64) int { return 0 }
