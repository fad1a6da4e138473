package inside

// NeverWaits reports whether store is that of package memstore, whose operations need no
// deadline. It is not a method, because a store that embeds that one may well wait.
var NeverWaits = func(any) bool { return false }
