package console

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	barInterval = 200 * time.Millisecond
	logInterval = 10 * time.Second
	eraseLine   = "\r\x1b[K"
)

// A Progress shows how far a job is: as a bar on a terminal, and as a line now and then in a log.
// Nothing shows before the first interval has passed, so a quick run stays silent.
type Progress struct {
	out     *Stream
	stop    chan struct{}
	showing sync.WaitGroup

	mu          sync.Mutex
	stage       string
	done, total int64
}

// StartProgress takes over a stream until Stop.
func StartProgress(out *Stream) *Progress {
	p := &Progress{out: out, stop: make(chan struct{}), stage: "starting"}
	p.showing.Go(p.show)
	return p
}

// Update records the job's position. A total of 0 is not known.
func (p *Progress) Update(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage, p.done, p.total = stage, done, total
}

// Stop erases the bar.
func (p *Progress) Stop() {
	close(p.stop)
	p.showing.Wait()
}

func (p *Progress) show() {
	interval := logInterval
	if p.out.Interactive {
		interval = barInterval
	}
	start, ticker := time.Now(), time.NewTicker(interval)
	defer ticker.Stop()
	for drawn := false; ; drawn = p.out.Interactive {
		select {
		case <-ticker.C:
			p.out.Printf("%s", p.line(time.Since(start).Truncate(time.Second)))
		case <-p.stop:
			if drawn {
				p.out.Printf(eraseLine)
			}
			return
		}
	}
}

func (p *Progress) line(elapsed time.Duration) string {
	const barWidth = 24
	p.mu.Lock()
	defer p.mu.Unlock()
	var bar, amount string
	if p.total > 0 {
		share := min(max(float64(p.done)/float64(p.total), 0), 1)
		filled := int(share * barWidth)
		bar = " " + strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
		amount = fmt.Sprintf(" %d%%", int(share*100))
	} else if p.done > 0 {
		amount = " " + Number(p.done)
	}
	if !p.out.Interactive {
		return fmt.Sprintf("progress: %s%s after %s\n", Escape(p.stage), amount, elapsed)
	}
	// A line that wrapped could not be erased.
	line := []rune(fmt.Sprintf("%s%s%s  %s", Escape(p.stage), bar, amount, elapsed))
	return eraseLine + string(line[:min(len(line), p.out.Columns()-1)])
}
