package stage

import (
	"cmp"
	"context"
	"strconv"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A valueList writes the files that list the values whose order is not their row's, each as its key,
// its column and its order.
type valueList struct {
	files *output.Table
	sink  *output.Sink
}

func newValueList(
	config output.Config, store *spill.Store, name string, key keys.Tuple, order protocol.Type,
) *valueList {
	var fields []protocol.Field
	for i, t := range key {
		fields = append(fields, protocol.Optional("key"+strconv.Itoa(i), t))
	}
	config.Schema = protocol.StructOf(append(fields,
		protocol.Optional("column", protocol.Of(protocol.Integer)),
		protocol.Optional("order", order))...)
	config.Name = func(_ protocol.PartitionValues, id string) string {
		return "_" + name + "/part-" + id + "." + name
	}
	files := output.NewTable(config)
	return &valueList{files, files.NewSink(store, files.Layout)}
}

// close finishes the files, unless the caller has a failure, and adds them to a list.
func (l *valueList) close(ctx context.Context, failure error, list *[]File) error {
	failure = l.sink.Close(ctx, failure)
	adds, err := l.files.Wait()
	for _, add := range adds {
		*list = append(*list, FileOf(add))
	}
	return cmp.Or(failure, err)
}
