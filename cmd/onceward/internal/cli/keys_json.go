package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// A printer writes values as they come, so that memory stays bounded.
type printer[T any] interface {
	print(v T) error
	close() error
}

func choosePrinter[T any](cmd *cobra.Command, asJSON bool, forPeople printer[T]) printer[T] {
	if asJSON {
		return &jsonArray[T]{w: cmd.OutOrStdout()}
	}
	return forPeople
}

// printJSON prints an array of one value.
func printJSON[T any](cmd *cobra.Command, v T) error {
	out := &jsonArray[T]{w: cmd.OutOrStdout()}
	return errors.Join(out.print(v), out.close())
}

// A jsonArray prints one array, with an element on each line.
type jsonArray[T any] struct {
	w     io.Writer
	begun bool
}

func (a *jsonArray[T]) print(v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	line := []byte("[\n")
	if a.begun {
		line = []byte(",\n")
	}
	a.begun = true
	// encoding/json lets through some controls, such as C1, that terminals obey.
	for _, r := range string(data) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = a.w.Write(line)
	return err
}

func (a *jsonArray[T]) close() error {
	end := "[]\n"
	if a.begun {
		end = "\n]\n"
	}
	_, err := io.WriteString(a.w, end)
	return err
}
