package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"lakemerge": main}) }

// TestScripts runs testdata/script, whose scripts have three more commands:
//
//	rows FILE FIELDS [ROW...]  writes JSON rows as Parquet, or as an Arrow file (.arrow) or stream (.arrows)
//	status CODE ARG...         runs lakemerge and checks its exit code
//	json OBJECT                checks that standard output is one object that holds this one
func TestScripts(t *testing.T) {
	samples, err := filepath.Abs(samplesDir)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("GOOGLE_APPLICATION_CREDENTIALS", os.DevNull) // so no default is looked for
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.CopyFS(filepath.Join(env.WorkDir, "testdata"), os.DirFS(samples))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"rows": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(writeRows(ts.MkAbs(args[0]), args[1], args[2:]...))
			},
			"status": checkStatus,
			"json":   checkJSON,
		},
	})
}

func checkStatus(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec("lakemerge", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	var got, want map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &got))
	ts.Check(json.Unmarshal([]byte(args[0]), &want))
	if !holds(got, want) {
		ts.Fatalf("standard output does not hold %s", args[0])
	}
}

// holds is equality, except that objects may have more members than are wanted.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		for name, value := range want {
			member, present := members[name]
			ok = ok && present && holds(member, value)
		}
		return ok
	case []any:
		elements, ok := got.([]any)
		ok = ok && len(elements) == len(want)
		for i := range want {
			ok = ok && holds(elements[i], want[i])
		}
		return ok
	default:
		return reflect.DeepEqual(got, want)
	}
}

func writeRows(path, fields string, rows ...string) error {
	schema, err := protocol.ParseType("struct<" + fields + ">")
	if err != nil {
		return err
	}
	text := strings.NewReader("[" + strings.Join(rows, ",") + "]")
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrowconv.ToSchema(schema), text)
	if err != nil {
		return err
	}
	var content bytes.Buffer
	var w interface {
		Write(arrow.RecordBatch) error
		io.Closer
	}
	switch filepath.Ext(path) {
	case ".arrow":
		w, err = ipc.NewFileWriter(&content, ipc.WithSchema(record.Schema()), ipc.WithLZ4())
	case ".arrows":
		w = ipc.NewWriter(&content, ipc.WithSchema(record.Schema()), ipc.WithZstd())
	default:
		w, err = pqarrow.NewFileWriter(record.Schema(), &content, nil, pqarrow.DefaultWriterProps())
	}
	if err != nil {
		return err
	}
	return errors.Join(w.Write(record), w.Close(), os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content.Bytes(), 0o666))
}
