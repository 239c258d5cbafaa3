package datafile

import "github.com/lakemerge/lakemerge/lake/datafile/internal/wire"

// AddNote puts a key and its value into the footer.
func (w *Writer) AddNote(key, value string) {
	w.footer.KeyValues = append(w.footer.KeyValues, wire.KeyValue{Key: key, Value: value})
}

// Note returns the value of a key in the footer.
func (f *File) Note(key string) (value string, found bool) { return f.note(key) }
