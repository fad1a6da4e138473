package config

import "testing"

func FuzzOtherEntriesNeverHideOurs(f *testing.F) {
	for _, seed := range []string{"a=${a}", "=x", `dir=C:\users`, "a=\\", "\\\n#", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, before string) {
		var last property
		for p := range parseProperties(before + "\n\nonceward.ttl=60") {
			last = p
		}
		if last.key != "onceward.ttl" || last.value != "60" || last.err != nil {
			t.Errorf("the last property is %+v", last)
		}
	})
}
