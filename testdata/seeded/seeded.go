// Package seeded makes a package's property tests draw the same cases in every run, so that a
// failure comes from the change under test. Pass -rapid.seed=0 for new cases, and -rapid.checks for more.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"
)

// Main runs the tests of a package that imports rapid, with the given number of cases for each property.
// Flags and rapid's own variables, such as RAPID_SEED, go before it.
func Main(m *testing.M, checks int) {
	for name, value := range map[string]string{"seed": "1", "checks": strconv.Itoa(checks), "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) != "" {
			continue
		}
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
