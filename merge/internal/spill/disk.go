package spill

import (
	"bufio"
	"sync"

	"github.com/lakemerge/lakemerge/internal/scratch"
)

// An address on a disk is the index of a volume and, in so many bits, an offset there.
const offsetBits = 40

// A disk keeps segments in several temporary files, so that a pass over the rows gives back the
// room of the pass before. ReadAt is safe beside the other methods, which need the store's lock.
type disk struct {
	dir string
	// leastVolume is the size from which a file takes no more.
	leastVolume int64
	out         *bufio.Writer
	written     int64
	// segments counts those that have not been released.
	segments int

	mu      sync.RWMutex
	volumes []*volume
}

type volume struct {
	file     *scratch.File
	size     int64
	segments int
}

// append stores the segment that write gives, with its size, and returns its address.
func (d *disk) append(write func(*bufio.Writer) int64) (address int64, _ error) {
	// Volumes grow with the rows, so that few files are open.
	last := len(d.volumes) - 1
	if last < 0 || d.volumes[last].segments == 0 || d.volumes[last].size >= max(d.leastVolume, d.written/32) {
		if err := d.addVolume(); err != nil {
			return 0, err
		}
		last++
	}
	v, size := d.volumes[last], write(d.out)
	if err := d.out.Flush(); err != nil {
		return 0, err
	}
	address = int64(last)<<offsetBits + v.size
	v.size += size
	v.segments++
	d.segments++
	d.written += size
	return address, nil
}

func (d *disk) addVolume() error {
	file, err := scratch.Create(d.dir, "rows")
	if err != nil {
		return err
	}
	if d.out == nil {
		d.out = bufio.NewWriterSize(file, smallSegment)
	}
	d.out.Reset(file)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.volumes = append(d.volumes, &volume{file: file})
	return nil
}

// release removes the file of a segment that will not be read again, if it has no other.
func (d *disk) release(address int64) {
	v := d.volumes[address>>offsetBits]
	d.segments--
	if v.segments--; v.segments == 0 {
		v.file.Discard()
	}
}

func (d *disk) ReadAt(dst []byte, address int64) (int, error) {
	d.mu.RLock()
	file := d.volumes[address>>offsetBits].file
	d.mu.RUnlock()
	return file.ReadAt(dst, address&(1<<offsetBits-1))
}

func (d *disk) close() {
	for _, v := range d.volumes {
		v.file.Discard()
	}
}
