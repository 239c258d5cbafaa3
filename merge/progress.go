package merge

import "sync"

// progress passes a job's position to its caller, one call at a time.
type progress struct {
	tell func(Progress)
	mu   sync.Mutex
	now  Progress
}

func (p *progress) begin(stage string, total int64) {
	p.update(func() { p.now = Progress{Stage: stage, Total: total} })
}

func (p *progress) add(done int64) { p.update(func() { p.now.Done += done }) }

func (p *progress) update(change func()) {
	if p.tell == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.tell(p.now)
}
