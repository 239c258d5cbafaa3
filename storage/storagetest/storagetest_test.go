package storagetest

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

func TestMemory(t *testing.T) {
	RunContract(t, func(*testing.T) storage.Location { return storage.Location{Store: NewMemory(), Path: "root"} })
}

func TestFaultyWithoutAFault(t *testing.T) {
	RunContract(t, func(*testing.T) storage.Location {
		return storage.Location{Store: NewFaulty(NewMemory()), Path: "root"}
	})
}

func TestFaults(t *testing.T) {
	for fault, want := range map[Fault]struct{ failed, stored string }{Before: {"b", "ac"}, After: {"b", "abc"}, Crash: {"bc", "a"}} {
		memory := NewMemory()
		store := NewFaulty(memory)
		store.FailAt(2, fault)
		var failed, stored string
		for _, name := range []string{"a", "b", "c"} {
			if errors.Is(store.Put(t.Context(), name, nil), ErrInjected) {
				failed += name
			}
			if _, err := memory.Stat(t.Context(), name); err == nil {
				stored += name
			}
		}
		if failed != want.failed || stored != want.stored || !store.Injected() {
			t.Errorf("%s: %q failed and %q were stored; want %+v", fault, failed, stored, want)
		}
	}
}

func TestAbortRemovesAFileWhoseFinishSeemedToFail(t *testing.T) {
	store := NewFaulty(NewMemory())
	store.FailAt(2, After)
	writer, _ := store.Create(t.Context(), "f")
	if _, err := writer.Finish(); !errors.Is(err, ErrInjected) {
		t.Fatalf("got %v", err)
	}
	writer.Abort()
	if _, err := store.Stat(t.Context(), "f"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if want := []Call{{"Create", "f"}, {"Finish", "f"}, {"Stat", "f"}}; !slices.Equal(store.Calls(), want) {
		t.Errorf("got calls %v", store.Calls())
	}
}
