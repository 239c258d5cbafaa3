package merge

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

const engineName = "lakemerge"

// The operations of loads, as Spark names them where it has the like.
const (
	operationWrite    = "WRITE"
	operationMerge    = "MERGE"
	operationRecreate = "CREATE OR REPLACE TABLE AS SELECT"
	operationStage    = "STAGE"
	operationSchema   = "UPDATE SCHEMA"
)

// loadOperations are those of the loads that set the record of loaded files.
var loadOperations = []string{operationWrite, operationMerge, operationRecreate, operationStage}

func isOurs(commit protocol.CommitInfo) bool { return strings.HasPrefix(commit.EngineInfo, engineName) }

// describeCommit names the operation, its parameters and its metrics as Spark does.
func (w *writing) describeCommit() {
	w.txn.EngineInfo = engineName
	removedFiles, removedBytes := int64(len(w.replaced.Removed)-len(w.replaced.Readded)), output.TotalSize(w.replaced.Removed)-output.TotalSize(w.replaced.Readded)
	outputRows := w.counts.Inserted + w.counts.Updated - w.counts.UpdatedInPlace + w.replaced.RowsCopied
	metrics := map[string]int64{"numOutputRows": outputRows}
	if w.Mode != ModeMerge {
		w.txn.Operation, w.txn.Parameters = w.operation()
		metrics["numFiles"], metrics["numOutputBytes"] = int64(len(w.adds)), output.TotalSize(w.adds)
		if removedFiles > 0 {
			metrics["numRemovedFiles"], metrics["numRemovedBytes"], metrics["numCopiedRows"] = removedFiles, removedBytes, w.replaced.RowsCopied-w.counts.UpdatedInPlace
			metrics["numUpdatedRows"], metrics["numDeletedRows"] = w.counts.Updated, w.counts.Deleted
		}
	} else {
		w.txn.Operation, w.txn.Parameters = operationMerge, w.mergeParameters()
		w.addMergeMetrics(metrics)
		metrics["numTargetFilesRemoved"], metrics["numTargetBytesRemoved"] = removedFiles, removedBytes
	}
	w.noteOrigins()
	if w.Mode != ModeSchema {
		metrics["numSourceFiles"], w.txn.Parameters["sourceFiles"] = int64(len(w.sources.Files)), jsonText(w.firstSources())
	}
	w.txn.Metrics = map[string]string{}
	for name, value := range metrics {
		w.txn.Metrics[name] = strconv.FormatInt(value, 10)
	}
}

// firstSources returns the URIs by which the history tells a load. Only the ledger has all.
func (w *writing) firstSources() []string {
	const most = 10
	uris := []string{}
	for _, f := range w.sources.Files[:min(len(w.sources.Files), most)] {
		uris = append(uris, f.URI)
	}
	return uris
}

func (w *writing) operation() (name string, parameters map[string]string) {
	parameters = map[string]string{"mode": "Overwrite", "partitionBy": jsonText(append([]string{}, w.metadata.PartitionColumns...))}
	switch w.Mode {
	case ModeSchema:
		if w.alteration != nil {
			if name, parameters = w.alterOperation(); w.Timezone != "" && len(w.revision.casts) > 0 {
				parameters["timezone"] = w.Timezone // a target must cast in the same
			}
			return name, parameters
		}
		return operationSchema, map[string]string{}
	case ModeStage:
		return operationStage, map[string]string{batchParameter: w.batch.folder.String()}
	case ModeRecreate:
		return operationRecreate, parameters
	case ModeAppend:
		parameters["mode"] = "Append"
	case ModeOverwritePartitions:
		parameters["partitionOverwriteMode"] = "Dynamic"
	}
	return operationWrite, parameters
}

func (w *writing) addMergeMetrics(metrics map[string]int64) {
	c := w.counts
	var oldVectors, updatedVectors int64
	readded := make(map[string]bool, len(w.replaced.Readded))
	for _, add := range w.replaced.Readded {
		readded[add.Path] = true
	}
	for _, add := range w.replaced.Removed {
		if add.DeletionVector != nil {
			if oldVectors++; readded[add.Path] {
				updatedVectors++
			}
		}
	}
	maps.Copy(metrics, map[string]int64{
		"numSourceRows": c.Source, "numTargetRowsInserted": c.Inserted, "numTargetRowsUpdated": c.Updated, "numTargetRowsDeleted": c.Deleted,
		"numTargetRowsMatchedUpdated": c.Updated, "numTargetRowsMatchedDeleted": c.Deleted - c.Missing,
		"numTargetRowsNotMatchedBySourceUpdated": 0, "numTargetRowsNotMatchedBySourceDeleted": c.Missing,
		"numTargetRowsCopied": w.replaced.RowsCopied - c.UpdatedInPlace,
		"numTargetFilesAdded": int64(len(w.adds)), "numTargetBytesAdded": output.TotalSize(w.adds), "numTargetChangeFilesAdded": int64(len(w.changeFiles)),
		"numTargetDeletionVectorsAdded": int64(len(w.replaced.Readded)), "numTargetDeletionVectorsRemoved": oldVectors,
		"numTargetDeletionVectorsUpdated": updatedVectors, "executionTimeMs": time.Since(w.started).Milliseconds(),
	})
}

func (w *writing) mergeParameters() map[string]string {
	type clause struct {
		Predicate string `json:"predicate,omitempty"`
		Action    string `json:"actionType"`
	}
	quoted := enforce.Backquote
	var equalities []string
	for _, name := range w.Key {
		equalities = append(equalities, "target."+quoted(name)+" <=> source."+quoted(name))
	}
	matched, bySource := []clause{}, []clause{}
	if w.DeleteWhen != nil {
		matched = append(matched, clause{"source." + quoted(w.DeleteWhen.Column) + " IN (" + strings.Trim(jsonText(w.DeleteWhen.Values), "[]") + ")", "delete"})
	}
	if update := (clause{Action: "update"}); !w.InsertOnly {
		if w.OrderBy != "" {
			update.Predicate = "source." + quoted(w.OrderBy) + " >= target." + quoted(w.OrderBy)
		}
		matched = append(matched, update)
	}
	if w.DeleteMissing {
		bySource = append(bySource, clause{Action: "delete"})
	}
	return map[string]string{
		"predicate": jsonText([]string{strings.Join(equalities, " AND ")}), "matchedPredicates": jsonText(matched),
		"notMatchedPredicates": jsonText([]clause{{Action: "insert"}}), "notMatchedBySourcePredicates": jsonText(bySource),
	}
}

func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // lists of strings always encode
	return strings.TrimSpace(text.String())
}
