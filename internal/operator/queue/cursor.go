package queue

import (
	"fmt"
	"strconv"
	"strings"
)

// PageBytes is the size of its events' data at which a page ends early.
const PageBytes = 4 << 20

// Cursor writes a place in a list that is ordered by a time, and then by a serial number.
func Cursor(time, serial int64) string { return fmt.Sprintf("%d_%d", time, serial) }

// ParseCursor reads what [Cursor] wrote. The empty cursor gives zeros.
func ParseCursor(cursor string) (time, serial int64, err error) {
	if cursor == "" {
		return 0, 0, nil
	}
	first, second, _ := strings.Cut(cursor, "_")
	time, _ = strconv.ParseInt(first, 10, 64)
	serial, _ = strconv.ParseInt(second, 10, 64)
	if Cursor(time, serial) != cursor {
		return 0, 0, ErrCursor
	}
	return time, serial, nil
}
