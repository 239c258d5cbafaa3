package main

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
)

// version is set by the linker in a release.
var version string

func versionCommand() *command {
	return &command{
		name: "version", summary: "show which build this is",
		about:    "Shows which build this is. lakemerge --version does the same.",
		examples: []example{{"Record the build in a job's log", "--json"}},
		run: func(_ context.Context, inv *invocation, _ []string) error {
			if b := thisBuild(); inv.json {
				inv.answer(b)
			} else {
				inv.stdout.Printf("lakemerge %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			}
			return nil
		},
	}
}

type build struct {
	Version  string  `json:"version"`
	Commit   string  `json:"commit,omitempty"`
	Go       string  `json:"go"`
	Platform string  `json:"platform"`
	Error    *string `json:"error"`
}

func thisBuild() build {
	b := build{Version: cmp.Or(version, "devel"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return b
	}
	if v := info.Main.Version; version == "" && v != "" && v != "(devel)" {
		b.Version = v
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			b.Commit = setting.Value
		}
	}
	return b
}
