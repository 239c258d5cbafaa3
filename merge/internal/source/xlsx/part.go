package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
)

// maxElement is the most XML of one row or string. A cell holds 32,767 characters.
const maxElement = 32 << 20

// A container is the ZIP archive of a workbook's parts.
type container struct {
	content zipfile.Content
	// parts are by their paths in lower case.
	parts map[string]*zip.File
}

func openContainer(content io.ReaderAt, size int64, b budget.Budget) (*container, error) {
	c := &container{content: zipfile.Content{ReaderAt: content}, parts: map[string]*zip.File{}}
	var magic [4]byte
	n, _ := c.content.ReadAt(magic[:], 0)
	switch start := string(magic[:n]); {
	case c.content.Err != nil:
		return nil, c.content.Err
	case start == "\xd0\xcf\x11\xe0":
		return nil, fault.Unreadable("it is an old .xls workbook, or has a password; save it as .xlsx without one")
	case n > 0 && !strings.HasPrefix(start, "P"):
		return nil, fault.Unreadable("it is not a workbook; if it is delimited text, pass --format csv")
	}
	archive, err := zip.NewReader(&c.content, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no part is written under its name
		return nil, c.explain(err)
	}
	left := uint64(zipfile.Limit(size, b))
	for _, entry := range archive.File {
		if entry.UncompressedSize64 > left {
			return nil, zipfile.TooLarge(size, b)
		}
		left -= entry.UncompressedSize64
		c.parts[partName("/", entry.Name)] = entry
	}
	return c, nil
}

// partName resolves a reference from a folder.
func partName(folder, target string) string {
	target = strings.ToLower(strings.ReplaceAll(target, `\`, "/"))
	if path.IsAbs(target) {
		return path.Clean(target)
	}
	return path.Join(folder, target)
}

// explain returns the storage fault behind an error, or else takes that for damage.
func (c *container) explain(err error) error {
	switch {
	case c.content.Err != nil:
		return c.content.Err
	case errors.Is(err, fault.ErrBadData):
		return err
	}
	return damaged(err.Error())
}

func damaged(problem string) error {
	return fault.Unreadable("the workbook is cut short or damaged (%s); get the file again", problem)
}

// errEnd is the end of a part. It is not io.EOF, which the error of a broken connection may wrap.
var errEnd = errors.New("the part has no more elements")

// A part is one XML document, read as a stream.
type part struct {
	container *container
	plain     io.Reader
	decoder   *xml.Decoder
	// taken counts the bytes since the last element that next found.
	taken int
}

func (c *container) open(name string) (*part, error) {
	entry := c.parts[name]
	if entry == nil {
		return nil, damaged("it lacks " + name)
	}
	start, err := entry.DataOffset()
	if err != nil {
		return nil, c.explain(err)
	}
	if planned, ok := c.content.ReaderAt.(*fetch.Reader); ok && start >= 0 && start < planned.Size() {
		length := min(entry.CompressedSize64, uint64(planned.Size()-start))
		planned.Expect(fetch.Range{Start: start, End: start + int64(length)})
	}
	p := &part{container: c}
	if p.plain, err = entry.Open(); err != nil {
		return nil, c.explain(err)
	}
	p.decoder = xml.NewDecoder(p)
	return p, nil
}

// Read feeds the decoder, which would hold a token of any length.
func (p *part) Read(buffer []byte) (int, error) {
	if p.taken > maxElement {
		return 0, fault.BadData("a row or a text passes the limit of %d MiB; save the sheet as CSV", maxElement>>20)
	}
	n, err := p.plain.Read(buffer)
	p.taken += n
	return n, err
}

// next returns the start of the next element at any depth, or errEnd once the checksum has held.
func (p *part) next() (xml.StartElement, error) {
	p.taken = 0
	for {
		token, err := p.decoder.RawToken()
		if errors.Is(err, io.EOF) && p.container.content.Err == nil {
			return xml.StartElement{}, errEnd
		}
		if err != nil {
			return xml.StartElement{}, p.container.explain(err)
		}
		if start, ok := token.(xml.StartElement); ok {
			return start, nil
		}
	}
}

// inside returns the next token of an element that has yet to end.
func (p *part) inside() (xml.Token, error) {
	token, err := p.decoder.RawToken()
	if err != nil {
		return nil, p.container.explain(err)
	}
	return token, nil
}

// A content is what the element of a cell or a shared string holds.
type content struct {
	text, formula        []byte
	hasValue, hasFormula bool
}

// readContent reads to the end of an element. Its text is that of <v> and <t>, but for the
// phonetic guides in <rPh>.
func (p *part) readContent(element string, c *content) error {
	*c = content{text: c.text[:0], formula: c.formula[:0]}
	var inText, inGuide, inFormula bool
	for {
		token, err := p.inside()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			inText, inGuide = name == "v" || name == "t", inGuide || name == "rPh"
			inFormula = name == "f"
			c.hasValue, c.hasFormula = c.hasValue || inText, c.hasFormula || inFormula
			if name == "is" {
				c.text = c.text[:0] // some writers repeat an inline string in <v>
			}
		case xml.CharData:
			if inText && !inGuide {
				c.text = append(c.text, token...)
			} else if inFormula {
				c.formula = append(c.formula, token...)
			}
		case xml.EndElement:
			if token.Name.Local == element {
				return nil
			}
			inText, inFormula, inGuide = false, false, inGuide && token.Name.Local != "rPh"
		}
	}
}

// each shows the start of every element of a part. visit may read on in the part.
func (c *container) each(name string, visit func(*part, xml.StartElement) error) error {
	p, err := c.open(name)
	for err == nil {
		var start xml.StartElement
		start, err = p.next()
		if err == nil {
			err = visit(p, start)
		}
	}
	if errors.Is(err, errEnd) {
		return nil
	}
	return err
}

// attribute ignores namespaces, which differ between the transitional and the strict form.
func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func isSet(element xml.StartElement, flag string) bool {
	value := attribute(element, flag)
	return value == "1" || value == "true"
}
