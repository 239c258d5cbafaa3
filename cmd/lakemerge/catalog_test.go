package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestACatalogThatFailsAfterTheCommitIsExit1(t *testing.T) {
	var entry atomic.Pointer[[]byte]
	var isAllowed atomic.Bool
	unity := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodPost && isAllowed.Load():
			entry.Store(&body)
		case r.Method == http.MethodPost:
			http.Error(w, `{"error_code":"PERMISSION_DENIED"}`, http.StatusForbidden)
		case entry.Load() == nil:
			http.Error(w, `{"error_code":"TABLE_NOT_FOUND"}`, http.StatusNotFound)
		default:
			_, _ = w.Write(*entry.Load())
		}
	}))
	defer unity.Close()
	t.Setenv("UNITY_CATALOG_URL", unity.URL)
	t.Setenv("UNITY_CATALOG_TOKEN", "token")
	t.Chdir(t.TempDir())
	provideFile(t, "a.json", `{"id":1}`)
	provideFile(t, "job.yaml", `tables: [{name: t, table: t, sources: a.json, catalog: "unity:a.b.c"}]`)
	provideFile(t, "two.yaml", `tables: [{name: t, table: [t, u], sources: a.json, catalog: "unity:a.b.c"}]`)

	const catalog = " --catalog unity:a.b.c"
	for i, step := range []struct {
		command string
		code    int
		says    string
	}{
		{"plan t a.json" + catalog, exitOK, "The entry unity:a.b.c would be created."},
		{"load t a.json --json" + catalog, exitRetry,
			`"catalog":{"name":"unity:a.b.c","status":"failed"},"notes":[],"warnings":[],"error":"version 0 is committed`},
		{"run job.yaml --json", exitOK, `"catalog":{"name":"unity:a.b.c","status":"created"}`},
		{"load t a.json" + catalog, exitOK, "at version 0.\nThe entry unity:a.b.c is up to date."},
		{"alter t --add n=long --dry-run" + catalog, exitOK, "The entry unity:a.b.c would be updated."},
		{"restore t --version 0" + catalog, exitOK, "The entry unity:a.b.c is up to date."},
		{"load u a.json" + catalog, exitUsage, "is for the table at"},
		{"run two.yaml", exitUsage, "would name two tables"},
	} {
		isAllowed.Store(i > 1)
		var said strings.Builder
		code := run(t.Context(), strings.Fields(step.command), &said, &said)
		if code != step.code || !strings.Contains(said.String(), step.says) {
			t.Errorf("%s: exit %d, want %d and %q in:\n%s", step.command, code, step.code, step.says, &said)
		}
	}
	if made, _ := filepath.Glob("u"); made != nil {
		t.Error("a refused load made its table")
	}
}
