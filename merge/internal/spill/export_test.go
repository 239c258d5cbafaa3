package spill

// Spilled returns the bytes that have gone to disk.
func (s *Store) Spilled() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}
