package keyring

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

var first, second = bytes.Repeat([]byte{0xfb}, keySize), bytes.Repeat([]byte{7}, keySize)

func TestKeysAreReadInOrderHoweverTheyWereSaved(t *testing.T) {
	a, b := base64.StdEncoding.EncodeToString(first), hex.EncodeToString(second)
	for _, text := range []string{
		a + "\n" + b, "\ufeff" + a + "\r\n\r\n " + b + " \r\n", a + "," + b, base64.RawURLEncoding.EncodeToString(first) + ", " + b,
	} {
		if got, err := Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, [][]byte{first, second}) {
			t.Errorf("%q gave %x, %v", text, got, err)
		}
	}
}

func TestBadKeyIsNamedAndNotShown(t *testing.T) {
	key := hex.EncodeToString(first)
	for text, want := range map[string]string{
		"\n\n": "no key", key[:32]: "key 1, on line 1", key + "\n\n" + key[1:]: "key 2, on line 3", strings.Repeat(key+"\n", 2000): "64 KiB",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "fbfb") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(hex.EncodeToString(first))
	f.Fuzz(func(t *testing.T, text string) {
		if keys, err := Read(strings.NewReader(text)); (err == nil) != (len(keys) > 0) || len(bytes.Join(keys, nil)) != len(keys)*keySize {
			t.Errorf("got %x, %v", keys, err)
		}
	})
}
