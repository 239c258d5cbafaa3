package source

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
)

// RecordsFlag returns the --records under which a file of JSON would have the named columns that it
// lacks, or "" if there is none.
func (f *File) RecordsFlag(names []string) string {
	if f == nil || f.own == nil || !f.documents || hasAll(f.own.Type, names) {
		return ""
	}
	return recordsFlag(f.own.spelled, func(record protocol.Type) bool { return hasAll(record, names) })
}

// RecordsFlagFor returns the --records under which a file of JSON would share a column with a table.
func (f *File) RecordsFlagFor(table protocol.Type) string {
	if !f.documents {
		return ""
	}
	isInTable := func(field protocol.Field) bool { return table.Index(field.Name) >= 0 }
	return recordsFlag(f.own.spelled, func(record protocol.Type) bool {
		return slices.ContainsFunc(record.Fields, isInTable)
	})
}

// wrapperFlag returns the --records for a file that is one object around an array of records, as an
// API's page is, or else "".
func (f *File) wrapperFlag() string {
	if !f.documents || !f.oneRow || f.own == nil {
		return ""
	}
	return recordsFlag(f.own.spelled, func(protocol.Type) bool { return true })
}

// Part returns what is loaded of a file that may have several parts.
func (f *File) Part() filepart.Part {
	if f.wrapperFlag() != "" {
		return filepart.Records("")
	}
	return f.part
}

func (f *File) wrapperNote() []string {
	flag := f.wrapperFlag()
	if flag == "" {
		return nil
	}
	const note = "%s: it is one object, and so one row; to load the records inside it as rows, pass %s"
	return []string{fmt.Sprintf(note, f.Label(), flag)}
}

func hasAll(columns protocol.Type, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return columns.Index(name) < 0 })
}

// recordsFlag names the array of suitable records that has the most fields, since a page may
// have arrays of links or errors too.
func recordsFlag(document protocol.Type, suits func(record protocol.Type) bool) (flag string) {
	most := 0
	var search func(object protocol.Type, prefix string)
	search = func(object protocol.Type, prefix string) {
		for _, field := range object.Fields {
			switch field.Type.Kind {
			case protocol.Struct:
				search(field.Type, prefix+field.Name+".")
			case protocol.Array:
				record := field.Type.Fields[0].Type
				if record.Kind == protocol.Struct && len(record.Fields) > most && suits(record) {
					flag, most = fault.ValueFlag("--records", prefix+field.Name), len(record.Fields)
				}
			}
		}
	}
	search(document, "")
	return flag
}
