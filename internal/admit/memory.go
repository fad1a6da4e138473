package admit

// SharedMemory returns an oncehttp.Option like MaxMemory, except that all the middleware
// that is given it shares the one budget. Package oncehttp sets it.
var SharedMemory func(bytes int64) any
