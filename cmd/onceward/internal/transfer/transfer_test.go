package transfer

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func guard(store onceward.Store) *onceward.Guard {
	return must(onceward.New(store, onceward.Logger(nil)))
}

func complete(store onceward.Store, key, result string, opts ...onceward.CallOption) {
	must(onceward.Do(context.Background(), guard(store), "charge", key,
		func(context.Context) (string, error) { return result, nil }, opts...))
}

func release(store onceward.Store, key string) {
	must(guard(store).Begin(context.Background(), "charge", key)).Release()
}

func get(store onceward.Store, key string) onceward.Record {
	return must(store.Get(context.Background(), "charge", key))
}

func export(store onceward.Store) string {
	var out strings.Builder
	must(Export(context.Background(), store, onceward.Query{}, &out, func() {}))
	return out.String()
}

func importText(store onceward.Store, text string) (Imported, error) {
	return Import(context.Background(), store, Read(strings.NewReader(text)), func(Item) {})
}

// sample is an export of the keys a, b and c.
func sample() string {
	store := memstore.New()
	for _, key := range []string{"a", "b", "c"} {
		complete(store, key, "paid", onceward.TTL(time.Hour))
	}
	return export(store)
}

func TestRecordsArriveByteForByteWithTheRestOfTheirLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := memstore.New(), memstore.New()
		keys := []string{"plain", "\xff\x00\n", "é", strings.Repeat("k", onceward.MaxKey)}
		for _, key := range keys {
			complete(from, key, "paid", onceward.TTL(time.Hour))
		}
		complete(from, "for ever", "paid", onceward.TTL(0))
		must(from.Swap(t.Context(), 0, onceward.Record{Name: "charge", Key: "damaged", Version: 1, Data: []byte("?"), Unfinished: true}))
		time.Sleep(20*time.Minute + time.Microsecond)

		if got, err := importText(to, export(from)); err != nil || got != (Imported{Written: 6}) {
			t.Fatalf("got %+v, %v", got, err)
		}
		for _, key := range append(keys, "for ever", "damaged") {
			was, now := get(from, key), get(to, key)
			if !bytes.Equal(was.Data, now.Data) || was.Unfinished != now.Unfinished || now.TTL != max(was.TTL-20*time.Minute, 0) {
				t.Errorf("%+v became %+v", was, now)
			}
		}
	})
}

func TestLargestResultFitsALine(t *testing.T) {
	rec := onceward.Record{Name: strings.Repeat("<", onceward.MaxName), Key: strings.Repeat("<", onceward.MaxKey), Version: 1, Data: make([]byte, 256<<10)}
	from := memstore.New()
	must(from.Swap(t.Context(), 0, rec))
	text := export(from)
	if got, err := importText(memstore.New(), text); err != nil || got.Written != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
	// The rest is reckoned: with the race detector, moving it takes many seconds.
	if longest := len(text) + base64.StdEncoding.EncodedLen(maxData-len(rec.Data)); longest > maxLine {
		t.Errorf("a line can have %d bytes", longest)
	}
}

func TestImportKeepsLiveRecordsAndCanBeRepeated(t *testing.T) {
	to, text := memstore.New(), sample()
	complete(to, "b", "refunded")
	theirs := get(to, "b")
	for _, want := range []Imported{{Written: 2, Conflicting: 1}, {Identical: 2, Conflicting: 1}} {
		if got, err := importText(to, text); err != nil || got != want || get(to, "b").Version != theirs.Version {
			t.Errorf("got %+v, %v, want %+v and the record kept", got, err, want)
		}
	}
}

func TestReleasedKeyIsNotExportedAndBlocksNoImport(t *testing.T) {
	store := memstore.New()
	release(store, "a")
	if get(store, "a").Version == 0 {
		t.Fatal("the release left no marker")
	}
	if got := export(store); got != `{"format":1,"end":true,"records":0}`+"\n" {
		t.Errorf("exported %s", got)
	}
	if got, err := importText(store, sample()); err != nil || got != (Imported{Written: 3}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHowTheTextWasSavedChangesNothing(t *testing.T) {
	text := sample()
	for name, saved := range map[string]string{
		"BOM":           "\ufeff" + text,
		"CRLF":          strings.ReplaceAll(text, "\n", "\r\n"),
		"blank lines":   "\n" + strings.ReplaceAll(text, "\n", "\n \n"),
		"no last break": strings.TrimSpace(text),
		"UTF-16":        must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"two exports":   export(memstore.New()) + "\ufeff" + text,
	} {
		if got, err := importText(memstore.New(), saved); err != nil || got != (Imported{Written: 3}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestExportCutAnywhereIsNoticed(t *testing.T) {
	text := strings.TrimSpace(sample())
	for n := range len(text) {
		if _, err := importText(memstore.New(), text[:n]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut at byte %d: %v", n, err)
		}
	}
	_, rest, _ := strings.Cut(text, "\n")
	if _, err := importText(memstore.New(), rest); err == nil || !strings.Contains(err.Error(), "written with 3 records, and has 2") {
		t.Errorf("with a line gone: %v", err)
	}
}

func TestBadLineIsNamedAndWhatCameBeforeIsKept(t *testing.T) {
	lines := strings.SplitAfter(sample(), "\n")
	for _, c := range []struct{ old, new, want string }{
		{`"format":1`, `"format":2`, "format 2"},
		{`"format":1,`, ``, `no "format"`},
		{`"name":"charge"`, `"name":""`, "the name has 0 bytes"},
		{`"key":"`, `"key":"` + strings.Repeat("k", onceward.MaxKey), "has 1025 bytes"},
		{`"key":"`, "\"key\":\"\xe9", "not UTF-8"},
		{`"key":`, `"key_base64":"AA==","key":`, "both"},
		{`"expires_in_ms":`, `"expires_in_ms":-`, "expires_in_ms is -"},
		{`"data":"AQM`, `"data":"AQQ`, "checksum"},
		{`"data":"`, `"data":"!`, "base64"},
		{`"data":`, `"other":`, "cannot be read"},
		{`{`, `{"end":true,`, "does not count"},
		{`{`, strings.Repeat(" ", maxLine), "longer than"},
	} {
		got, err := importText(memstore.New(), lines[0]+"\n"+strings.Replace(lines[1], c.old, c.new, 1)+lines[2]+lines[3])
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "line 3") || !strings.Contains(text, c.want) || got.Written != 1 {
			t.Errorf("want %q, got %+v, %v", c.want, got, err)
		}
	}
}

func TestInterruptedImportFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Import(ctx, memstore.New(), Read(strings.NewReader(sample())), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, text string) {
		first := memstore.New()
		want, _ := importText(first, text)
		if got, err := importText(memstore.New(), export(first)); err != nil || got.Written > want.Written {
			t.Errorf("what was imported does not move on: %+v, %v", got, err)
		}
	})
}
