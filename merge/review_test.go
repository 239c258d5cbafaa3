package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

var holding = merge.Job{Review: true}

func (f *fixture) reviews() []merge.Review {
	f.T.Helper()
	reviews, err := merge.Reviews(f.T.Context(), f.Root.Join("table"))
	check(f.T, err)
	return reviews
}

func (f *fixture) wantReviews(want string) {
	f.T.Helper()
	var got []string
	for _, r := range f.reviews() {
		got = append(got, string(r.Status))
	}
	equal(f.T, "reviews", strings.Join(got, " "), want)
}

// hold runs a job that must be held, and returns the last review that it names.
func (f *fixture) hold(job merge.Job, words ...string) string {
	f.T.Helper()
	ids := f.refuse(job, merge.ErrHeld, words...).Reviews
	return ids[len(ids)-1]
}

func (f *fixture) tryDecide(id string, approved bool) error {
	table := f.Root.Join("table")
	table.Store = f.Through
	_, err := merge.Decide(f.T.Context(), table, id, merge.Decision{Approved: approved, By: "ops", Reason: "because"})
	return err
}

func (f *fixture) decide(id string, approved bool) {
	f.T.Helper()
	check(f.T, f.tryDecide(id, approved))
}

func TestEachKindIsHeldApprovedAndDeclined(t *testing.T) {
	for _, c := range []struct{ kind, columns, row, ddl, approved, declined string }{
		{"add", "id long, n integer, c string", `2,2,"c"`, "ADD COLUMNS (`c` STRING)", `1,1,null 2,2,"c"`, "1,1 2,2"},
		{"widen", "id long, n long", "2,5000000000", "`n` TYPE BIGINT", "1,1 2,5000000000", ""},
		{"narrow", "id integer, n integer", "2,2", `"id" stays`, "1,1 2,2", ""},
		{"incompatible", "id long, n string", `2,"2"`, `"n" stays`, "1,1 2,2", ""},
		{"missing", "id long", "2", `"n" stays`, "1,1 2,null", ""},
	} {
		t.Run(c.kind, func(t *testing.T) {
			f := loaded(t, holding, "id long, n integer", "1,1")
			f.put("in/b.parquet", c.columns, c.row)
			id := f.hold(holding)
			equal(t, "the id of a rerun", f.hold(holding), id)
			f.wantReviews("held")
			held := f.reviews()[0]
			equal(t, "kind", string(held.Changes[0].Kind), c.kind)
			mentions(t, held.DDL+held.Files[0], c.ddl, "in/b.parquet")

			declined := f.clone(t)
			if declined.decide(id, false); c.declined != "" {
				declined.load(merge.Job{})
				declined.put("in/c.parquet", c.columns, c.row)
				equal(t, "action", declined.load(merge.Job{Strict: true, Copies: merge.CopiesLoad}).Changes[0].Action, merge.ActionIgnore)
				declined.wantColumns("id long, n integer")
			} else {
				declined.refuse(holding, merge.ErrRejected, "declined", "ops", "because")
				declined.refuse(merge.Job{}, merge.ErrRejected, "declined")
				declined.decide(id, true)
				declined.load(holding)
			}

			f.decide(id, true)
			f.decide(id, true)
			equal(t, "decisions", len(f.reviews()[0].Decisions), 1)
			equal(t, "the approval used", f.load(merge.Job{Strict: true}).Reviews[0], id)
			f.wantRows(strings.Fields(c.approved)...)
			f.wantReviews("applied")
			equal(t, "a rerun", f.load(holding).Status, merge.StatusUnchanged)
			equal(t, "declining too late", classOf(f.tryDecide(id, false)), classOf(merge.ErrUsage))
		})
	}
}

func TestAnApprovedCastThatCannotBeIsRefusedWithoutRowsToo(t *testing.T) {
	f := loaded(t, holding, "id long, n date", `1,"2026-01-31"`)
	f.put("in/b.parquet", "id long, n boolean", "2,true")
	f.decide(f.hold(holding), true)
	for _, mode := range []merge.Mode{merge.ModeSchema, merge.ModeAppend} {
		f.refuse(merge.Job{Review: true, Mode: mode}, merge.ErrRejected, "b.parquet", "boolean cannot be cast to date")
	}
}

func TestAnApprovalIsSpentOnceAndChecksEveryValue(t *testing.T) {
	f := loaded(t, holding, "id long, n integer", "1,1")
	f.put("in/b.parquet", "id long, n string", `2,"two"`)
	first := f.hold(holding)
	f.decide(first, true)
	f.refuse(holding, merge.ErrBadData, "b.parquet", `"two"`)
	f.put("in/b.parquet", "id long, n string", `2,"2"`)
	f.load(holding)
	f.put("in/c.parquet", "id long, n string", `3,"3"`)
	equal(t, "the same id again", f.hold(holding) == first, false)
	f.wantReviews("applied held")
}

func TestLaterFilesWait(t *testing.T) {
	job := merge.Job{Key: []string{"id"}, On: map[merge.ChangeKind]merge.Action{merge.KindAdd: merge.ActionHold}}
	f := loaded(t, job, "id long, v string", `1,"a"`)
	f.put("in/b.parquet", "id long, v string, c long", `1,"b",1`)
	first := f.hold(job)
	f.put("in/c.parquet", "id long, v string", `1,"c"`)
	equal(t, "review", f.hold(from(job, "in/c.parquet"), "wait behind", "b.parquet"), first)
	f.refuse(from(keyed("id"), "in/c.parquet"), merge.ErrHeld, "wait behind", "b.parquet")
	mentions(t, f.clone(t).load(inMode(merge.ModeAppend, "in/c.parquet")).Warnings[0], "goes ahead", first)

	f.put("in/d.parquet", "id long, d long", `2,2`)
	second := f.hold(job)
	f.decide(first, true)
	f.hold(from(job, "in/c.parquet"))
	equal(t, "review", f.hold(job), second)
	f.decide(second, true)
	f.load(job)
	f.wantRows(`1,"c",1,null`, `2,null,null,2`)
	f.wantReviews("applied applied")

	steps, err := merge.SchemaHistory(t.Context(), f.Snapshot())
	check(t, err)
	mentions(t, fmt.Sprint(steps[1].Changes, steps[1].Approvals), "in/b.parquet", "in/d.parquet", first, second, "ops because")
}

func TestALaterFileDoesNotTakeAnEarlierOnesTurn(t *testing.T) {
	job := merge.Job{Key: []string{"id"}, Review: true}
	for _, approved := range []bool{true, false} {
		f := loaded(t, job, "id long, v string", `1,"a"`)
		f.put("in/b.parquet", "id long, v string, n long", `1,"b",1`)
		f.put("in/c.parquet", "id long, v string, n long", `1,"c",1`)
		f.decide(f.hold(from(job, "in/b.parquet")), approved)
		f.hold(from(job, "in/c.parquet"), "wait behind")
		f.load(from(job, "in/b.parquet"))
		f.load(from(job, "in/c.parquet"))
		equal(t, "the last value", f.scan()[0]["v"], "c")
	}
}

func TestAnEarlierFileDoesNotWaitForALaterOne(t *testing.T) {
	job := on(merge.KindAdd, merge.ActionHold)
	f := loaded(t, job, "id long", "1")
	f.put("in/b.parquet", "id long, b long", "2,2")
	first := f.hold(job)
	f.put("in/c.parquet", "id long, c long", "3,3")
	f.hold(job)
	f.decide(first, true)
	f.load(from(job, "in/b.parquet"))
	f.wantReviews("applied held")
}

func TestOneApprovalServesEveryStepOfItsBatch(t *testing.T) {
	f := loaded(t, holding, "id long", "0")
	for i := 1; i <= 8; i++ {
		f.put(fmt.Sprintf("in/b%d.parquet", i), "id integer, n long", fmt.Sprint(i, ",1"))
	}
	shard := func(i int) merge.Job { return merge.Job{Review: true, Shard: &merge.Shard{Index: i, Count: 2}} }
	id := f.hold(shard(0))
	equal(t, "the other shard's review", f.hold(shard(1)), id)
	f.decide(id, true)
	f.load(merge.Job{Review: true, Mode: merge.ModeSchema})
	equal(t, "rows", f.race(shard(0), shard(1)).Inserted, 8)
	f.put("in/c.parquet", "id integer, n long", "9,1")
	equal(t, "a later file has the same review", f.hold(holding) == id, false)
	f.load(on(merge.KindNarrow, merge.ActionUpcast))
	f.wantReviews("applied obsolete")
}

func TestADeclinedFieldStaysOutOfARenamedStruct(t *testing.T) {
	f := loaded(t, holding, "id long, s {a long}", "1,null")
	f.put("in/b.parquet", "id long, s {a long, ssn string}", `2,{"a":2,"ssn":"x"}`)
	f.decide(f.hold(holding), false)
	f.alter(merge.Alteration{Rename: pairs{"s": "u"}})
	f.load(merge.Job{})
	f.wantColumns("id long, u {a long}")
}

func TestAReviewThatNoFileWaitsForEnds(t *testing.T) {
	f := loaded(t, holding, "id long", "1")
	f.put("in/b.parquet", "id long, c long", "2,2")
	id := f.hold(holding)
	f.Remove("in/b.parquet")
	f.put("in/c.parquet", "id long", "3")
	f.load(holding)
	f.wantReviews("obsolete")
	equal(t, "approving", classOf(f.tryDecide(id, true)), classOf(merge.ErrUsage))
	equal(t, "an unknown id", classOf(f.tryDecide("../x", true)), classOf(merge.ErrUsage))
}

func TestAnApprovalBindsToTheShape(t *testing.T) {
	job := on(merge.KindAdd, merge.ActionHold)
	f := loaded(t, job, "id long", "1")
	f.put("in/b.parquet", "id long, c long", "2,2")
	id := f.hold(job)
	early := f.clone(t)
	early.alter(adding("other", "string"))
	err := early.tryDecide(id, true)
	equal(t, "class", classOf(err), classOf(merge.ErrRejected))
	mentions(t, err.Error(), `+ "other" string`)

	f.decide(id, true)
	f.alter(merge.Alteration{Comment: pairs{"id": "no change of shape"}})
	f.clone(t).load(job)
	f.alter(adding("other", "string"))
	f.hold(merge.Job{}, id, `+ "other" string`)
	f.wantReviews("obsolete held")
	f.decide(f.hold(job), true)
	f.load(job)
	f.wantRows("1,null,null", "2,null,2")
}

func TestAFirstLoadCanBeHeld(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.put("in/b.parquet", "id string", `"2"`)
	f.decide(f.hold(holding), true)
	f.load(holding)
	f.wantRows("1", "2")
	f.wantReviews("applied")
}

func TestDamagedAndNewerReviewsStopALoad(t *testing.T) {
	for content, says := range (pairs{`{"format":2}`: "upgrade", `{"format":1,"changes":7}`: "damaged", "": "damaged"}) {
		f := loaded(t, merge.Job{}, "id long", "1")
		f.put("in/b.parquet", "id long", "2")
		f.Write("table/_lakemerge/reviews/0123456789ab.held.json", content)
		f.refuse(merge.Job{}, merge.ErrUsage, "0123456789ab", says)
	}
}

func TestExpectSchema(t *testing.T) {
	job := merge.Job{ExpectSchema: "shape.json"}
	f := loaded(t, merge.Job{Properties: mapped}, "id long, s {a integer}", "1,null")
	f.put("in/b.parquet", "id long, c long", "2,2")
	f.refuse(job, merge.ErrUsage, "shape.json", "not a file")
	f.Write("shape.json", `{"table":"x"}`)
	f.refuse(job, merge.ErrUsage, "holds no schema")
	f.Write("shape.json", `{"partition_columns":["id"],"schema":`+jsonOf(parseColumns("id long!, s {a long}, gone long"))+"}")
	f.refuse(job, merge.ErrRejected, `"id" not null → nullable`, `"s.a" long → integer`, `- "gone"`, "partitioned")
	f.refuseAlter(merge.Alteration{ExpectSchema: "shape.json", Drop: []string{"s"}}, merge.ErrRejected, `- "gone"`)
	f.Write("shape.json", "\ufeff"+`{"partition_columns":[],"schema":`+jsonOf(parseColumns("s {a integer}, id long"))+"}")
	f.load(job)
	mentions(t, f.load(job).Warnings[0], `+ "c" long`)
}

func TestAReviewShowsTheDDLOfItsOwnChanges(t *testing.T) {
	job := on(merge.KindAdd, merge.ActionHold)
	f := loaded(t, job, "id long, n integer, s {a long}", `1,1,{"a":1}`)
	f.put("in/b.parquet", "id long, n integer, s {a long, first long}", "2,2,null")
	f.hold(job)
	f.put("in/c.parquet", "id long, n long, s {a long}, second long", "3,3,null,3")
	f.refuse(job, merge.ErrHeld)
	reviews := f.reviews()
	equal(t, "reviews", len(reviews), 2)
	for i, column := range []string{"`first`", "`second`"} {
		mentions(t, reviews[i].DDL, column)
		equal(t, "statements in "+reviews[i].DDL, strings.Count(reviews[i].DDL, ";"), 1)
	}
}

func TestAReviewShowsNoRenamingOrDroppingOfItsJob(t *testing.T) {
	job := merge.Job{On: map[merge.ChangeKind]merge.Action{merge.KindAdd: merge.ActionHold, merge.KindMissing: merge.ActionDrop}, Rename: pairs{"s": "t"}}
	f := loaded(t, merge.Job{}, "gone long, id long, s {gone long, a long}", `1,1,null`)
	f.put("in/b.parquet", "id long, t {a long}, fresh string", `2,null,"x"`)
	f.hold(job)
	equal(t, "DDL", strings.Count(f.reviews()[0].DDL, "ALTER"), 1)
	mentions(t, f.reviews()[0].DDL, "ADD COLUMNS (`fresh` STRING")
}
