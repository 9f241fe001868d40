package coro

import "github.com/collsim/collsim/internal/stream/site"

func init() { site.Mark("", site.Driver) }
