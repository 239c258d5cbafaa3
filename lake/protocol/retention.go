package protocol

import (
	"strings"
	"time"
)

// LogRetention returns how long a commit is kept, if the table limits that. An unreadable setting does not.
func (p Properties) LogRetention() (d time.Duration, limited bool) {
	if on, set := p[PropLogCleanup]; set && !strings.EqualFold(on, "true") {
		return 0, false
	}
	if _, set := p[PropLogRetention]; !set {
		return 30 * day, true
	}
	return parseInterval(p[PropLogRetention])
}
