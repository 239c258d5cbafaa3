package source

import (
	"io"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
)

// detect finds a file's format. The extension of a signed format decides at once.
// A signature overrules any other extension, and sniffing comes last.
func detect(file string, content io.ReaderAt, size int64, options *format.Options) (*Format, error) {
	guess := formatByExtension(file)
	if can[format.Signed](guess) {
		return guess, nil
	}
	head, err := readHead(content, min(size, format.HeadSize))
	if needed := int64(stream.HeadSize(head)); guess == nil && needed > int64(len(head)) {
		head, err = readHead(content, min(size, needed))
	}
	if err != nil {
		return nil, err
	}
	var advice string
	if guess == nil {
		guess, advice = sniff(head, options)
	}
	signed := signedFormat(head)
	leaveOut := "to leave it out, move it away or choose the files with --pattern"
	if _, member := zipfile.Split(file); member != "" {
		leaveOut = "leave it out with " + fault.Flag("--ignore", discover.IgnoreGlob(discover.File{Below: member}, nil))
	}
	switch {
	case signed != nil && (guess == nil || slices.Contains(head, 0)): // a header may start with PAR1
		return signed, nil
	case guess != nil:
		return guess, nil
	case advice != "":
		return nil, fault.Unreadable("it is %s; %s", advice, leaveOut)
	}
	titles := listFormats(func(f *Format) string { return f.title })
	return nil, fault.Unreadable(
		"it does not look like %s; if it is delimited text, pass --format csv; %s", titles, leaveOut)
}

// signedFormat returns the format whose signature a head has, or nil.
func signedFormat(head []byte) *Format {
	return findFormat(func(f *Format) bool {
		adapter, ok := f.adapter.(format.Signed)
		return ok && adapter.HasSignature(head)
	})
}

func readHead(content io.ReaderAt, size int64) ([]byte, error) {
	head := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(content, 0, size), head)
	return head, err
}

// sniff asks each format.Sniffer until one has an answer.
func sniff(head []byte, options *format.Options) (found *Format, advice string) {
	for _, sniffer := range adapters[format.Sniffer]() {
		if name, advice := sniffer.Sniff(head, options); name != "" || advice != "" {
			return formatNamed(name), advice
		}
	}
	return nil, ""
}
