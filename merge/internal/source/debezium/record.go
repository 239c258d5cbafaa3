package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// A record is one JSON value of a file, in any of the forms that Debezium's events take.
type record struct {
	// event has no op if the record changes no row, as with a tombstone or a heartbeat.
	event
	isTombstone bool
	// schema is the row's, or nil.
	schema *schema
	// image is an envelope's row, after the change or before a delete. columns is a flattened one.
	image   value
	columns object
}

// A parser reads records. Each is valid until the next.
type parser struct {
	record
	json                 token.JSON
	top, payload, source object
	// schemas holds the blocks that were parsed, by their text. Mostly each line repeats the last.
	schemas    map[string]*schemaBlock
	lastSchema *schemaBlock
}

type schemaBlock struct {
	text   string
	schema *schema
	err    error
}

// row returns the columns of the last record.
func (p *parser) row() object {
	if !p.flattened {
		p.columns = p.image.members(p.columns)
	}
	return p.columns
}

func (p *parser) parse(text string) error {
	p.record = record{event: event{metadata: p.metadata[:0]}, columns: p.columns[:0]}
	if err := p.split(text); err != nil {
		return err
	}
	if p.isTombstone {
		return nil
	}
	if !isWrapper(p.top) {
		return p.parsePayload(p.top, nil)
	}
	payload := p.top.get("payload")
	p.isTombstone = payload == null
	if p.isTombstone {
		return nil
	}
	whole, err := p.schemaOf(p.top.get("schema"))
	if err != nil {
		return err
	}
	p.payload = payload.members(p.payload)
	return p.parsePayload(p.payload, whole)
}

// split checks a record's syntax, and finds its members.
func (p *parser) split(text string) error {
	j := &p.json
	j.Reset(text)
	p.top = p.top[:0]
	if j.Peek() == '{' {
		for more := j.Enter('}'); more; more = j.More('}') {
			name := j.Key()
			if last := p.lastSchema; name == "schema" && last != nil && j.Take(last.text) {
				p.top = append(p.top, member{name, value(last.text)})
			} else {
				p.top = append(p.top, member{name, value(j.Skip())})
			}
		}
	} else {
		p.isTombstone = value(j.Skip()) == null
		if !p.isTombstone {
			return errors.New(column.Quote(text) + " is not a JSON object")
		}
	}
	j.End()
	if j.Problem != "" {
		return errors.New("the record " + j.Problem)
	}
	return nil
}

func isWrapper(o object) bool {
	payload := o.get("payload")
	return (payload == null || payload.isObject()) && (len(o) == 1 || len(o) == 2 && o.has("schema"))
}

func (p *parser) schemaOf(block value) (*schema, error) {
	const mostCached = 16
	if block.isNull() {
		return nil, nil
	}
	found := p.lastSchema
	if found == nil || found.text != string(block) {
		found = p.schemas[string(block)]
	}
	if found == nil {
		if p.schemas == nil || len(p.schemas) == mostCached {
			p.schemas = map[string]*schemaBlock{}
		}
		found = &schemaBlock{text: strings.Clone(string(block))}
		found.schema, found.err = parseSchema(found.text)
		p.schemas[found.text] = found
	}
	if found.err != nil {
		return nil, fmt.Errorf("the schema block is not one of Kafka Connect's: %w", found.err)
	}
	p.lastSchema = found
	return found.schema, nil
}

func (p *parser) parsePayload(o object, whole *schema) error {
	hasMetadata := slices.ContainsFunc(o, func(m member) bool {
		_, ok := metadataName(m.name)
		return ok
	})
	switch {
	case hasMetadata:
	case isEnvelope(o):
		return p.parseEnvelope(o, whole)
	case isNotice(o):
		return nil
	}
	return p.parseFlattened(o, whole)
}

func isEnvelope(o object) bool {
	hasSource := o.get("source").isObject()
	if o.get("before").isObject() || o.get("after").isObject() {
		return hasSource || o.has("op")
	}
	return hasSource && o.has("op")
}

// isNotice recognises heartbeats, the markers of transactions, and changes of a schema.
func isNotice(o object) bool {
	isColumn := func(m member) bool { return !isClock(m.name) }
	return len(o) > 0 && !slices.ContainsFunc(o, isColumn) ||
		o.has("status") && o.has("event_count") && o.has("data_collections") ||
		o.get("source").isObject() && (o.has("ddl") || o.has("tableChanges"))
}

func isClock(name string) bool { return name == "ts_ms" || name == "ts_us" || name == "ts_ns" }

func (p *parser) parseEnvelope(o object, whole *schema) error {
	op := o.get("op").text()
	if op == opMessage {
		return nil
	}
	if err := p.setOp(op); err != nil {
		return err
	}
	p.source = o.get("source").members(p.source)
	for _, m := range p.source {
		p.addMetadata(m.name, m.value)
	}
	for _, clock := range [...]string{"__ts_ms", "__ts_us", "__ts_ns"} {
		p.addMetadata(clock, o.get(clock[len("__"):]))
	}
	side := "after"
	if op == opDelete {
		side = "before"
	}
	p.schema = whole.field(side)
	if op == opTruncate {
		return nil
	}
	p.image = o.get(side)
	if !p.image.isObject() {
		return fmt.Errorf("the event's op is %q, but its %q is no row; "+
			"only the events of relational databases can be loaded, and of tables with a key", op, side)
	}
	return nil
}

func (p *parser) parseFlattened(o object, whole *schema) error {
	p.flattened, p.schema = true, whole
	for _, m := range o {
		if name, ok := metadataName(m.name); ok {
			p.addMetadata(name, m.value)
		} else {
			p.columns = append(p.columns, m)
		}
	}
	switch op := p.get("__op"); {
	case op == opMessage:
		return nil
	case p.get("__deleted") == "true" && op != opTruncate:
		return p.setOp(opDelete)
	case op == "":
		return p.setOp(opUpdate)
	default:
		return p.setOp(op)
	}
}

func (p *parser) setOp(op string) error {
	if !slices.Contains(Operations, op) {
		return fmt.Errorf("the event's op is %s, and not c, r, u, d, t or m", column.Quote(op))
	}
	p.op = op
	return nil
}

func (p *parser) addMetadata(name string, v value) {
	p.metadata = append(p.metadata, attribute{name, v.text(), v.isNumber()})
}
