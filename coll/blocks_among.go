package coll

// SrcBlocksAmong is [Args.SrcBlocks] where there is no Comm, as in [Algorithm.Supports].
func (a Args) SrcBlocksAmong(ranks int) Blocks { return cut(a.Src, ranks, a.srcBlocks) }

// DstBlocksAmong is the same for [Args.DstBlocks].
func (a Args) DstBlocksAmong(ranks int) Blocks { return cut(a.Dst, ranks, a.dstBlocks) }
