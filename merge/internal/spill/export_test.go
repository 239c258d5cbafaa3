package spill

import "io"

type countedReader struct {
	io.ReaderAt
	reads *int
}

func (r countedReader) ReadAt(dst []byte, offset int64) (int, error) {
	*r.reads++
	return r.ReaderAt.ReadAt(dst, offset)
}

// CountReads counts the reads of the temporary file from now on.
func (s *Store) CountReads() *int {
	reads := new(int)
	s.in.file = countedReader{s.in.file, reads}
	return reads
}

// OnDisk returns the bytes in the temporary files that are still open, and their number.
func (s *Store) OnDisk() (bytes int64, files int) {
	for _, v := range s.disk.volumes {
		if info, err := v.file.Stat(); err == nil {
			bytes += info.Size()
			files++
		}
	}
	return bytes, files
}

// LimitSegments lowers the number of segments that may be on disk.
func (s *Store) LimitSegments(most int) { s.mostSegments = most }
