package main

import (
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

type flagGroup struct {
	title string
	flags []flag
}

// A flag without a value is a switch.
type flag struct {
	name, value, help string
	set               func(string) error
}

func switchFlag(name, help string, target *bool) flag {
	return flag{name, "", help, func(value string) (err error) {
		*target, err = option.ParseSwitch(value)
		return err
	}}
}

func wordFlag(name, form, help string, target *string) flag {
	return flag{name, form, help, func(value string) error {
		if *target = value; value == "" {
			return option.ErrEmpty
		}
		return nil
	}}
}

// countFlag leaves its target nil unless the flag is given.
func countFlag(name, help string, target **int64) flag {
	return flag{name, "N", help, func(value string) error {
		n, err := option.ParseCount(value)
		*target = &n
		return err
	}}
}

func addList(target *[]string) func(string) error {
	return func(value string) error {
		items, err := option.ParseList(value)
		*target = append(*target, items...)
		return err
	}
}

// jobFlags returns the flags that set the named options of a job.
func jobFlags(job *merge.Job, names ...string) []flag {
	flags := make([]flag, len(names))
	for i, name := range names {
		o, _ := option.Find(name)
		flags[i] = flag{o.Name, o.Value, o.Help, func(value string) error { return o.Set(job, value) }}
	}
	return flags
}
